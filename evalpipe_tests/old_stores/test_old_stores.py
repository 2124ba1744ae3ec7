"""Each archive here is a generated project as one version left it. Every later version opens them all."""

import json
import zipfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import polars as pl
import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.shadow.run import samples, shadow
from evalpipe.store.audit import check_contract
from evalpipe.store.contracts import Column, Contract, tables
from evalpipe.store.engine import connect
from evalpipe.store.store import FORMAT, Store
from evalpipe.store.views import relation
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter, lifetime
from evalpipe_tests.folders import Folder
from evalpipe_tests.old_stores.reading import RECORDED, gist, row_counts, values_digest

HERE = Path(__file__).parent
ARCHIVES = sorted(HERE.glob("*.zip"))
RULE = (
    "Stores have been written with other columns in {}. Make its old files open. Only while this version is "
    "unreleased may its archive be rewritten instead, with `python -m evalpipe_tests.old_stores`."
)


def recorded_in(archive):
    with zipfile.ZipFile(archive) as opened:
        return json.loads(opened.read(RECORDED))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.stem)
def archive(request):
    return request.param


@pytest.fixture
def old(archive, tmp_path, monkeypatch):
    monkeypatch.setenv("EVALPIPE_KEY", lifetime.KEY)
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(tmp_path)
    return Folder(tmp_path)


def test_this_version_has_an_archive_that_knows_every_table():
    recorded = recorded_in(HERE / f"{version('evalpipe')}.zip")
    assert (recorded["format"], [*recorded["columns"]]) == (FORMAT, tables()), "python -m evalpipe_tests.old_stores"


@pytest.mark.outside
def test_a_file_with_the_columns_that_a_table_once_had_still_opens(archive, tmp_path):
    store = Store(tmp_path)
    for table, columns in recorded_in(archive)["columns"].items():
        then = Contract(table, "", tuple(Column(name, kind, "", False) for name, kind in columns.items()), ())
        store.create_with(table, "old", pl.DataFrame(schema=then.schema).write_parquet)
        assert not list(check_contract(table, files := store.files(table))), RULE.format(table)
        with connect() as connection:
            assert connection.sql(relation(table, files)).fetchall() == store.read(table).rows()


@pytest.mark.outside
def test_an_old_store_is_whole_and_holds_what_was_recorded(old, archive):
    recorded = recorded_in(archive)
    verified = old.json("verify")
    assert (verified["sealed_store"], verified["skipped"]) == (True, [])
    assert row_counts(old, recorded["columns"]) == recorded["shown"]
    for side, store in {"store": old.project.store, "sealed": old.project.sealed_store}.items():
        assert values_digest(store, recorded["columns"]) == recorded["values"][side]


def test_an_old_decision_has_its_report(old, archive):
    for decision in recorded_in(archive)["decisions"][:2]:
        assert old.json("report", decision["decision_id"])["verdict"] == decision["verdict"]


def test_a_gate_on_an_old_store_pays_for_nothing_and_comes_to_the_same_scores(old, archive):
    # With another policy, the verdict is worked out from the scores, and not read from `decisions`.
    old.configure(gate=old.project.config.gate.model_dump(exclude_unset=True) | {"p95_latency_ms": 60_000})
    for arguments, recorded in recorded_in(archive)["gates"]:
        answer = old.run(*arguments, "--json").json
        assert (gist(answer), answer["calls"]["system"], answer["calls"]["judge"]) == (recorded, 0, 0)


@pytest.mark.outside
def test_an_old_shadow_look_is_read_and_its_series_goes_on(old):
    """The archive's set was rotated after its look, and it has no logs."""
    [then] = old.sql("select candidate, candidate_id, verdict, sample from shadow_decisions")
    assert samples.verdicts(old.project, then["candidate_id"])[then["sample"]].verdict == then["verdict"]
    old.write("logs/3.jsonl", rows := drafter.requests(200, 1000))
    old.write("actions/3.jsonl", [{"id": row["id"], "action": "sent"} for row in rows])
    old.json("ingest")
    run = replace(shadow.watch(old.project, then["candidate"]), frozen=task_sets.load(old.project, "v1"))
    again = run.run(CallUsage())
    assert (again.verdict, again.shadow.sample) == ("inconclusive", then["sample"])
    assert "has changed since look 1" in again.reasons[0].message
    run.draw()
    later = run.run(CallUsage())
    assert (later.verdict, later.shadow.look) == ("promote", 2)
