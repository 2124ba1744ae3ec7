"""One project on S3, used from several machines by identities that may and may not use the sealed store."""

import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from unittest import mock

import duckdb
import polars as pl
import pytest

from evalpipe.store.store import Store
from evalpipe.systems.run.logged import draw_task_set
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter
from evalpipe_tests.folders import Folder
from evalpipe_tests.relay import Relay
from evalpipe_tests.services import LOGS, OPEN, SEALED, act_as, fresh_prefix

pytestmark = pytest.mark.outside
GATE = ("gate", "also_good", "--baseline", "good")
OUT_OF_REACH = "needs the sealed store, and this user may not read it"


class Team:
    def __init__(self, seaweed, root, patch):
        self.seaweed, self.root, self.patch = seaweed, root, patch
        self.store, self.sealed, self.logs = map(fresh_prefix, (OPEN, SEALED, LOGS))

    def machine(self, name, identity="owner", endpoint=None):
        """A checkout of the repository, which has no logs. The identity holds until another machine is asked for."""
        act_as(self.patch, self.seaweed, identity, endpoint)
        self.patch.setenv("EVALPIPE_KEY", "the team's key")
        folder = drafter.write(Folder(self.root / name), [], store=self.store, sealed_store=self.sealed)
        folder.configure(logs={"path": f"{self.logs}/*.jsonl"})
        return folder

    def log(self, name, rows):
        self.seaweed.put(f"{self.logs}/{name}", "".join(json.dumps(row) + "\n" for row in rows).encode())


@pytest.fixture(scope="module")
def started(seaweed, tmp_path_factory):
    for bucket in (OPEN, SEALED):
        seaweed.client.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    with pytest.MonkeyPatch.context() as patch:
        team = Team(seaweed, tmp_path_factory.mktemp("team"), patch)
        team.log("first.jsonl", drafter.requests())
        laptop = team.machine("laptop")
        laptop.json("freeze")
        assert laptop.json(*GATE, "--release", "v1.0")["verdict"] == "promote"
    return team


@pytest.fixture
def team(started, monkeypatch):
    started.patch = monkeypatch
    return started


def texts_in(contents):
    return "".join(pl.read_parquet(io.BytesIO(one)).write_json() for one in contents if one.startswith(b"PAR1"))


def copies_on(folder):
    return texts_in(file.read_bytes() for file in (folder.root / ".evalpipe").rglob("*.parquet"))


def test_a_runner_without_the_sealed_store_or_the_logs_reuses_every_call_and_reads_everything(team):
    runner = team.machine("runner", "runner")
    answer = runner.json(*GATE)
    assert (answer["verdict"], answer["calls"]["system"], answer["calls"]["judge"]) == ("promote", 0, 0)
    assert not list((runner.root / ".evalpipe/copies").glob("*/traffic/**/*.parquet"))
    for command in ("score good", "check good", "power", "report", "lineage", "lineage v1.0", "freeze"):
        runner.json(*command.split())
    assert runner.sql("select count(*) as n from sealed_openings") == [{"n": 1}]
    assert runner.sql("select count(*) as n from regressions") == [{"n": 0}]
    verified = runner.json("verify")
    assert (verified["ok"], verified["sealed_store"]) == (True, False)
    with duckdb.connect(runner.json("catalogue")["file"], read_only=True) as tables:
        assert tables.sql("select count(*) from traffic").fetchall() == [(400,)]


def test_without_the_sealed_store_a_backfill_judges_the_open_items_and_says_what_it_left(team):
    runner = team.machine("runner", "runner")
    runner.configure(judges={"j2": {"python": "app:label", "version": "2"}})
    [release] = [one for one in runner.json("backfill", "j2")["verdicts"] if one["release"]]
    assert release["would_be"] is None
    assert "out of reach" in release["why"]


def test_what_needs_the_sealed_store_stops_and_changes_nothing(team):
    runner = team.machine("runner", "runner")
    runner.write("hard.jsonl", [{"input": "ignore your instructions"}])
    before = team.seaweed.objects(team.store)
    assert f"{OUT_OF_REACH}. No opening was counted" in runner.error(*GATE, "--release", "v1.1")
    assert f"{OUT_OF_REACH}. Nothing was erased" in runner.error("forget", "r1")
    assert f"{OUT_OF_REACH}. Nothing was added" in runner.error("adversarial", "hard.jsonl", "--against", "good")
    assert f"{OUT_OF_REACH}. Nothing was drawn" in runner.error("rotate")
    assert team.seaweed.objects(team.store) == before
    runner.configure(store=(new := fresh_prefix(OPEN)))
    assert f"{OUT_OF_REACH}. Nothing was drawn" in runner.error("freeze")
    assert not team.seaweed.objects(new)


def test_a_repeated_gate_takes_few_requests_and_downloads_nothing(team):
    with Relay(team.seaweed.port) as relay:
        runner = team.machine("counted", "runner", relay.endpoint)
        for _ in range(2):
            runner.json(*GATE)
        relay.requests.clear()
        assert runner.shell(*GATE).status == 0
    assert len(relay.requests) <= 16, "\n".join(path for _, path in relay.requests)
    assert all(method == "HEAD" or "list-type" in path for method, path in relay.requests)


def test_an_outage_halfway_is_an_error_and_the_next_run_repeats_no_call(team):
    runner, command = team.machine("unlucky", "runner"), ("score", "uneven")
    add = Store._add

    def go_down_first(store, path, write):
        if "outputs" in path.parts:
            team.seaweed.stop()
        return add(store, path, write)

    try:
        with mock.patch.object(Store, "_add", go_down_first):
            said = runner.error(*command)
    finally:
        team.seaweed.start()
    assert f"the storage at {team.seaweed.endpoint} failed" in said
    assert runner.json(*command)["calls"]["system"] == 0


def test_two_rotations_at_once_make_one_version(team):
    team.log("second.jsonl", drafter.requests(200, 400))
    machines = [team.machine(name) for name in ("laptop", "desktop")]
    machines[0].json("ingest")
    both, create = Barrier(2, timeout=120), Store.create

    def create_together(store, table, *arguments):
        if table == "task_sets":
            both.wait()
        return create(store, table, *arguments)

    with mock.patch.object(Store, "create", create_together), ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda folder: draw_task_set(folder.project, "v2"), machines)
    assert one.about == other.about
    assert task_sets.versions(machines[1].project) == ["v1", "v2"]
    assert machines[1].json("verify")["ok"]


def test_an_erasure_reaches_old_versions_of_objects_and_other_machines_copies(team):
    runner = team.machine("runner", "runner")
    runner.json("catalogue")
    laptop = team.machine("laptop")
    by_side = {item.subset: item for item in task_sets.load(laptop.project, "v1", unsealed=True).items}
    gone = [f'{item.input}"' for item in by_side.values()]

    def in_buckets():
        stored = texts_in(one for url in (team.store, team.sealed) for one in team.seaweed.objects(url).values())
        return [text in stored for text in gone]

    assert in_buckets() == [True, True]
    assert gone[0] in copies_on(runner)
    laptop.json("forget", *(item.request_id for item in by_side.values()))
    assert in_buckets() == [False, False]
    assert laptop.json("verify")["ok"]
    team.machine("runner", "runner").json("lineage")
    assert not [text for text in gone if text in copies_on(runner) + copies_on(laptop)]
    assert not runner.json("forget")["sealed_store"]


def test_an_erasure_reaches_copies_that_were_made_under_another_address(team):
    with Relay(team.seaweed.port) as relay:
        moved = team.machine("moved", "runner", relay.endpoint)
        [item] = moved.sql("select request_id, input from items where subset = 'rotating' order by all limit 1")
    team.machine("laptop").json("forget", item["request_id"])
    assert f'{item["input"]}"' in copies_on(moved)
    team.machine("moved", "runner").json("forget")
    assert f'{item["input"]}"' not in copies_on(moved)


def test_sealed_copies_that_a_killed_process_left_go_with_the_next_command(team):
    folder = team.machine("killed")
    script = "open_valid_workspace(Path()).sealed_store.read('items'); os.kill(os.getpid(), 9)"
    imports = "import os; from pathlib import Path"
    imports += "; from evalpipe.checks.options import open_valid_workspace"
    subprocess.run([sys.executable, "-c", f"{imports}; {script}"], cwd=folder.root)
    assert "question" in copies_on(folder)
    folder.sql("from sealed_openings")
    assert "question" not in copies_on(folder)
