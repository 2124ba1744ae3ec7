"""A store, and logs, on a real S3 gateway."""

import gzip
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.privacy.run.key import bound_key, key_if_here, project_key
from evalpipe.store.audit import check_digests
from evalpipe.store.store import frame, now
from evalpipe.traffic.files import matching_files, shown
from evalpipe.traffic.requests import Location
from evalpipe.traffic.run import ingest
from evalpipe.traffic.run.requests import read_requests
from evalpipe_tests import drafter
from evalpipe_tests.folders import Folder
from evalpipe_tests.relay import LOST, Relay
from evalpipe_tests.services import LOGS, OPEN, act_as, fresh_prefix

pytestmark = pytest.mark.outside
ROW = {"file": "a.jsonl", "line": 3, "reason": "it has no input", "ingested_at": now()}


@pytest.fixture
def machine(seaweed, tmp_path, monkeypatch):
    """Each name is a machine with a folder of its own, on one new store."""
    act_as(monkeypatch, seaweed)
    monkeypatch.setenv("EVALPIPE_KEY", "the team's key")
    address = fresh_prefix(OPEN)

    def named(name, **sections):
        folder = Folder(tmp_path / name)
        folder.configure(**{"store": address} | sections)
        return folder.project

    return named


@pytest.fixture
def relay(seaweed, machine, monkeypatch):
    with Relay(seaweed.port) as running:
        act_as(monkeypatch, seaweed, endpoint=running.endpoint)
        yield running


def lines(store):
    return sorted(store.read("rejections")["line"])


def test_machines_that_write_at_once_lose_nothing_and_one_gets_each_name(machine):
    stores = [machine(f"m{number}").store for number in range(4)]

    def write(number):
        stores[number].append("rejections", [ROW | {"line": 100 + number}])
        return [stores[number].create("rejections", f"n{name}", [ROW | {"line": number}], "f") for name in range(5)]

    with ThreadPoolExecutor(4) as pool:
        won = list(pool.map(write, range(4)))
    assert [sum(one) for one in zip(*won, strict=True)] == [1] * 5
    winners = [number for number, names in enumerate(won) for mine in names if mine]
    assert all(lines(store) == [*winners, 100, 101, 102, 103] for store in stores)
    assert not check_digests(stores[0], "rejections")[1]


def test_a_name_that_is_taken_while_a_file_is_written_stays_the_others(machine):
    def write_while_another_does(draft):
        assert machine("other").store.create("rejections", "one", [ROW])
        frame("rejections", [ROW | {"line": 4}]).write_parquet(draft)

    assert not machine("one").store.create_with("rejections", "one", write_while_another_does)
    assert lines(machine("one").store) == [3]


def test_a_server_that_ignores_the_condition_is_refused(machine, relay):
    relay.alter = lambda method, path, status: 200 if status == 412 else status
    store = machine("one").store
    with pytest.raises(EvalpipeError, match="ignores If-None-Match"):
        store.append("rejections", [ROW])
    assert not [path for method, path in relay.requests if method == "PUT" and not path.endswith("/probe")]


def test_a_put_whose_answer_is_lost_is_not_taken_for_another_writers(machine, relay):
    relay.alter = lambda method, path, status: (
        LOST if path.endswith(".parquet") and (method, status) == ("PUT", 200) else status
    )
    assert machine("one").store.create("rejections", "one", [ROW])
    assert sum(method == "PUT" and path.endswith("one.parquet") for method, path in relay.requests) == 2


@pytest.mark.parametrize("status", [403, 404])
def test_a_listing_that_fails_is_never_an_empty_table(machine, relay, status):
    store = machine("one").store
    store.append("rejections", [ROW])
    assert lines(store) == [3]
    relay.refuse = lambda method, path: "list-type" in path and status
    with pytest.raises(OSError, match=r"s3://open/\w+/rejections"):
        store.read("rejections")


@pytest.mark.parametrize("method", ["GET", "HEAD", "PUT"])
def test_an_outage_names_the_storage_and_is_never_an_absent_file(machine, relay, monkeypatch, method):
    monkeypatch.setattr("evalpipe.store.s3._ATTEMPTS", 1)
    machine("one").store.create("rejections", "one", [ROW])
    store = machine("two").store

    def read_and_write():
        store.read_files("rejections", [store.path("rejections", "one")])
        store.create("rejections", "two", [ROW])

    relay.refuse = lambda asked, path: asked == method and 503
    with pytest.raises(OSError, match=f"the storage at {relay.endpoint} failed"):
        read_and_write()


def test_a_denied_listing_and_a_misspelt_bucket_are_errors(machine, seaweed, monkeypatch):
    with pytest.raises(OSError, match="bucket does not exist"):
        machine("typo", store="s3://opne/store").store.read("rejections")
    act_as(monkeypatch, seaweed, "unlisting")
    assert "denies these credentials access" in Folder(machine("one").root).error("sql", "from scores")


def test_a_file_is_downloaded_once_and_again_when_it_is_rewritten_within_the_second(machine, relay):
    writer, reader = machine("writer").store, machine("reader").store
    writer.create("rejections", "one", [ROW])
    for line in (3, 4, 5):
        assert lines(reader) == [line]
        relay.requests.clear()
        assert lines(reader) == [line]
        assert len(relay.requests) == 1
        writer.rewrite(writer.path("rejections", "one"), frame("rejections", [ROW | {"line": line + 1}]).lazy())


def test_a_damaged_copy_is_no_fault_and_a_damaged_object_is_one(machine, seaweed):
    store = machine("one").store
    store.create("rejections", "one", [ROW])
    [file] = store.files("rejections")
    was = file.stat()
    file.write_bytes(bytes(was.st_size))
    os.utime(file, (was.st_mtime, was.st_mtime))
    assert check_digests(store, "rejections") == ([file], [])
    seaweed.put(store.disk.address(file), bytes(was.st_size))
    assert [fault.kind for fault in check_digests(store, "rejections", afresh=True)[1]] == ["damaged"]


def test_a_profile_gives_the_endpoint_and_the_credentials(machine, seaweed, monkeypatch, tmp_path):
    machine("one").store.append("rejections", [ROW])
    (config := tmp_path / "aws").write_text(
        f"[profile team]\nendpoint_url = {seaweed.endpoint}\nregion = us-east-1\n"
        "aws_access_key_id = reader\naws_secret_access_key = reader-secret\n"
    )
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "REGION", "ENDPOINT_URL"):
        monkeypatch.delenv(f"AWS_{name}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    monkeypatch.setenv("AWS_PROFILE", "team")
    store = machine("two").store
    assert lines(store) == [3]
    with pytest.raises(PermissionError):
        store.append("rejections", [ROW])


def test_a_key_is_never_made_unasked_and_a_second_one_is_refused(machine, monkeypatch):
    bound_key(machine("one"))
    monkeypatch.setenv("EVALPIPE_KEY", "another")
    for use in (bound_key, key_if_here):
        with pytest.raises(EvalpipeError, match="it is another here"):
            use(machine("two"))
    monkeypatch.delenv("EVALPIPE_KEY")
    with pytest.raises(EvalpipeError, match="openssl rand"):
        project_key(machine("three", store=fresh_prefix(OPEN)))


def test_logs_of_every_kind_are_streamed_from_a_bucket(machine, seaweed):
    logs = fresh_prefix(LOGS)
    rows = [drafter.requests(5, start, input=f"my own words {start}") for start in range(0, 25, 5)]
    rows[0] = drafter.requests(3000, 100, padding="x" * 300)
    parquet, workbook = io.BytesIO(), io.BytesIO()
    pl.DataFrame(rows[3]).write_parquet(parquet)
    pl.DataFrame(rows[4]).write_excel(workbook)
    as_lines = ["".join(json.dumps(row) + "\n" for row in one).encode() for one in rows]
    contents = {
        "a.jsonl": as_lines[0],
        "day=1/b c.jsonl.gz": gzip.compress(as_lines[1]),
        "day=1/c.csv": pl.DataFrame(rows[2]).write_csv().encode(),
        "day=2/d.parquet": parquet.getvalue(),
        "day=2/e.xlsx": workbook.getvalue(),
    }
    for name, content in (contents | {"notes.txt": b"no table", "late/outcomes.txt": b""}).items():
        seaweed.put(f"{logs}/{name}", content)
    seaweed.put(f"{logs}-late/rated.csv", b"id,stars\nr5,4\n")
    project = machine("one", logs={"path": logs, "join": f"{logs}-late/*.csv", "attributes": {"stars": "stars"}})

    def matched(pattern):
        return [shown(project, one).removeprefix(f"{logs}/") for one in matching_files(project, [f"{logs}/{pattern}"])]

    assert matched("") == list(contents)
    assert [matched(one) for one in ("*.jsonl", "a.jsonl", "**/*.csv", "*/d.*", "none/*")] == [
        ["a.jsonl"], ["a.jsonl"], ["day=1/c.csv"], ["day=2/d.parquet"], [],
    ]  # fmt: skip
    assert ingest.run(project).new == 3020
    assert not ingest.unread_files(machine("two", logs=project.config.logs.model_dump(exclude_defaults=True)))
    traffic = project.store.read("traffic").filter(pl.col("request_id").is_in(["r3099", "r5", "r10", "r15", "r20"]))
    found = read_requests(
        project, {one: Location(*at) for one, *at in traffic["request_id", "file", "line", "input_digest"].rows()}
    )
    assert {one: request.input for one, request in found.items()} == {"r3099": "question 3099"} | {
        f"r{start}": f"my own words {start}" for start in (5, 10, 15, 20)
    }
    assert found["r5"].attributes == {"stars": 4}
    assert not [one for one in project.root.rglob("*") if one.is_file() and b"my own words" in one.read_bytes()]
