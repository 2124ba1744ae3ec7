import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError
from evalpipe.maintenance.run import catalogue, lineage
from evalpipe.store.store import Store
from evalpipe.systems.run.logged import draw_task_set
from evalpipe.traffic.run import ingest
from evalpipe.traffic.run.outcomes import read_joined
from evalpipe.traffic.run.tables import read_rows
from evalpipe_tests import traces
from evalpipe_tests.ingesting import traffic


def requests(numbers, ids=True):
    return [({"id": f"r{number}"} if ids else {}) | {"input": f"question {number % 40}"} for number in numbers]


def run(folder):
    result = ingest.run(folder.project)
    return result.requests, result.new, result.duplicates, result.rejected


def stored_bytes(folder):
    files = [path for name in ("store", ".evalpipe") for path in (folder.root / name).rglob("*") if path.is_file()]
    tables = json.dumps([catalogue.query(folder.project, f"from {name}") for name in ("traffic", "rejections")])
    return b"".join(path.read_bytes() for path in files) + tables.encode()


@pytest.mark.outside
@pytest.mark.parametrize("ids", [True, False])
def test_a_log_that_grows_is_rotated_or_is_exported_twice_counts_each_request_once(folder, ids):
    folder.configure(logs="logs/*")
    folder.write("logs/app.jsonl", requests(range(50), ids))
    assert run(folder) == (50, 50, 0, 0)
    assert run(folder) == (50, 0, 0, 0)
    log = folder.write("logs/app.jsonl", requests(range(60), ids))
    assert run(folder) == (60, 10, 50, 0)
    folder.write("logs/app.jsonl.1.gz", gzip.compress(log.read_bytes()))
    folder.write("logs/copy.jsonl", log.read_bytes())
    folder.write("logs/app.jsonl", requests(range(60, 70), ids))
    assert run(folder) == (70, 10, 120, 0)
    assert len(draw_task_set(folder.project).listed_ids) == 40


def test_real_queries_with_no_ids_all_count_with_their_repeats(folder, shared_data):
    source = (shared_data / "banking77" / "queries.csv").read_bytes()
    folder.write("logs/a.csv", source)
    folder.write("logs/b.csv", source)
    folder.configure(logs={"path": "logs", "fields": {"input": "text"}}, task_set={"strata": ["category"]})
    assert run(folder) == (10_003, 10_003, 10_003, 0)
    assert len({row["attributes"] for row in traffic(folder).values()}) == 77


def test_fields_attributes_and_where_are_expressions_and_a_failure_is_traffic(folder):
    rows = [
        {"key": 1, "ask": {"text": "a"}, "docs": ["x"], "s": 0.5, "env": "prod", "error": "none"},
        {"key": 2, "ask": {"text": "b"}, "docs": [], "env": "prod", "error": "timeout"},
        {"key": 3, "env": "test", "s": "slow"},
    ]
    folder.write("log.jsonl", rows)
    fields = {"id": "key", "input": "ask.text", "latency_ms": "s * 1000"}
    folder.configure(
        logs={"path": "log.jsonl", "fields": fields, "attributes": {"hit": "len(docs) > 0"}, "where": "env = 'prod'"}
    )
    assert run(folder) == (2, 2, 0, 0)
    assert {
        key: (row["attributes"], row["latency_ms"], row["cost_usd"], row["failed"])
        for key, row in traffic(folder).items()
    } == {
        "1": ('{"hit":"true"}', 500, None, False),
        "2": ('{"hit":"false"}', None, None, True),
    }


def test_a_cut_line_is_rejected_by_number_until_it_is_finished(folder):
    folder.configure(logs="log.jsonl")
    text = folder.write(
        "log.jsonl", [*requests(range(50)), {"id": "r1", "input": "other"}, *requests([50])]
    ).read_text()
    folder.write("log.jsonl", text[:-9])
    assert run(folder) == (50, 50, 0, 2)
    assert catalogue.query(folder.project, "select line from rejections order by 1") == [{"line": 51}, {"line": 52}]
    folder.write("log.jsonl", text)
    assert run(folder) == (51, 1, 50, 1)
    assert catalogue.query(folder.project, "select line from rejections") == [{"line": 51}]


def test_over_five_percent_rejected_stops_with_nothing_written(folder):
    folder.configure(logs="log.jsonl")
    folder.write("log.jsonl", [*requests(range(18)), {"id": "x"}])
    with pytest.raises(EvalpipeError, match=r"1 of 19 (.|\n)* log.jsonl, line 19: it has no input"):
        run(folder)
    assert not list(folder.root.rglob("*.parquet"))


def test_an_ingest_that_stops_between_its_files_is_finished_by_the_next(folder, monkeypatch):
    folder.configure(logs="log.jsonl")
    folder.write("log.jsonl", requests(range(5)))
    with monkeypatch.context() as patch:
        patch.setattr(Store, "append", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(folder)
    assert run(folder) == (5, 0, 5, 0)


def test_two_ingests_at_once_count_each_request_once(folder, monkeypatch):
    folder.configure(logs="log.jsonl")
    folder.write("log.jsonl", requests(range(30)))
    both_drafted, one_at_a_time, enforce = threading.Barrier(2), threading.Lock(), ingest.enforce

    def meet_then_enforce(*arguments):
        both_drafted.wait(30)
        with one_at_a_time:
            enforce(*arguments)

    monkeypatch.setattr(ingest, "enforce", meet_then_enforce)
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(run, [folder, folder])) == [(30, 0, 30, 0), (30, 30, 0, 0)]
    assert len(traffic(folder)) == 30


def test_a_column_that_a_later_export_lacks_is_unknown_there_and_said_so(folder):
    folder.configure(logs={"path": "logs", "fields": {"latency_ms": "seconds * 1000"}})
    folder.write("logs/a.csv", "id,input,seconds\n1,a,2\n")
    folder.write("logs/b.csv", "id,input\n2,b\n")
    [note] = ingest.run(folder.project).notes
    assert note.startswith('logs/b.csv has no column "seconds"')
    assert {key: row["latency_ms"] for key, row in traffic(folder).items()} == {"1": 2000, "2": None}


def test_no_part_of_a_listed_name_is_kept_as_an_attribute_or_a_system(folder):
    people = [
        "Ayşe Yılmaz",
        "Ayşe Yılmaz",
        "Ayşe Yılmaz",
        "Li Wei",
        "田中太郎",
        "Hope Ray",
        "Hope Ray",
        "Ann Lee",
        None,
    ]
    values = ["Ayşe", "ayse", "bot-for-yilmaz", "Li", "田中", "Hope", "hope", "annual_first", "plain"]
    rows = [
        {"id": at, "input": "q", "who": {"first": who}, "tag": value, "system": value}
        for at, (who, value) in enumerate(zip(people, values, strict=True))
    ]
    folder.write("log.jsonl", rows)
    folder.configure(logs={"path": "log.jsonl", "attributes": {"tag": "tag"}}, privacy={"names": ["who"]})
    run(folder)
    kept = [(json.loads(row["attributes"])["tag"], row["system"]) for _, row in sorted(traffic(folder).items())]
    assert kept == [(value, value) for value in ["(withheld)"] * 6 + values[6:]]


def test_a_new_pattern_has_the_logs_read_again(folder):
    folder.write("log.jsonl", [{"id": "a", "input": "q", "system": "CUS-123456"}])
    folder.configure(logs={"path": "log.jsonl"})
    run(folder)
    folder.configure(privacy={"patterns": {"customer": r"CUS-\d{6}"}})
    run(folder)
    assert traffic(folder)["a"]["system"] == "(withheld)"


@pytest.mark.outside
def test_an_id_that_is_personal_data_is_not_stored_and_still_matches(folder):
    ids = ["ada@example.org", "+44 20 7946 0958", "ORD-20481927", "chat/bo%40example.org/7"]
    folder.configure(logs={"path": "log.jsonl", "join": "late.csv"})
    folder.write("log.jsonl", [{"id": one, "input": f"question {at}", "output": "a"} for at, one in enumerate(ids)])
    folder.write("late.csv", "id,paid\n" + "".join(f"{one},true\n" for one in ids))
    run(folder)
    frozen = draw_task_set(folder.project)
    assert not any(one.encode() in stored_bytes(folder) + repr(frozen.items).encode() for one in ids if one != ids[2])
    known = set(traffic(folder))
    for item in frozen.items:
        traced = lineage.trace(folder.project, "logged", None, ids[int(item.input[-1])])
        assert traced.item.item_id == item.item_id
    assert ids[2] in known
    assert {row.values["id"] for row in read_rows(folder.project, Table(path=["late.csv"]), ["id"])} == known
    assert set(read_joined(folder.project, ["paid"])["request_id"]) == known


@pytest.mark.outside
@pytest.mark.parametrize("log", ["log.jsonl", "log.csv"])
def test_joined_columns_reach_requests_that_were_ingested_before_them(folder, log):
    rows = [{"key": f"00{number}", "input": f"q{number}", "guess": "fraud"} for number in range(3)]
    folder.write(log, rows if log == "log.jsonl" else "key,input,guess\n000,q0,fraud\n001,q1,fraud\n002,q2,fraud\n")
    logs = {"path": log, "fields": {"id": "key", "reference": "truth"}, "join": "late/*"}
    logs["attributes"] = {"right": "guess = truth", "large": "loss > 2"}
    folder.configure(logs=logs, task_set={"strata": ["truth"], "sealed_fraction": 0})
    assert run(folder) == (3, 3, 0, 0)
    folder.write("late/1.csv", "Key;Truth;Loss;Timestamp\n000;fraud;2,5;01.03.2024\n001;fraud;1;02.03.2024\n")
    folder.write("late/2.jsonl", [{"key": "001", "truth": "fine"}, {"key": "nobody", "truth": "fine"}])
    assert ingest.run(folder.project).revised == 2
    assert not ingest.unread_files(folder.project)
    expected = {
        "000": {"right": True, "large": True, "truth": "fraud"},
        "001": {"right": False, "large": False, "truth": "fine"},
        "002": {"right": None, "large": None, "truth": None},
    }
    items = draw_task_set(folder.project).items
    assert {item.request_id: item.attributes for item in items} == expected
    assert all(item.reference == expected[item.request_id]["truth"] for item in items)
    late = read_joined(folder.project, ["loss", "timestamp"], times=["timestamp"])
    assert late.row(0) == ("000", 2.5, datetime(2024, 3, 1, tzinfo=UTC))
    query = "select attributes ->> 'truth' as truth, timestamp from traffic order by request_id"
    assert catalogue.query(folder.project, query) == [
        {"truth": one["truth"], "timestamp": None} for one in expected.values()
    ]


def test_a_misspelt_joined_column_is_an_error_once_the_files_are_here(folder):
    folder.write("log.jsonl", requests(range(3)))
    folder.configure(logs={"path": "log.jsonl", "join": "late.csv", "attributes": {"paid": "payd"}})
    assert run(folder) == (3, 3, 0, 0)
    folder.write("late.csv", "id,paid\nr1,true\n")
    with pytest.raises(EvalpipeError, match='no column "payd"'):
        run(folder)


def test_spans_that_arrive_later_complete_their_request(folder):
    folder.configure(logs={"path": "logs", "format": "otel"}, task_set={"sealed_fraction": 0})
    (early, late), other = traces.otel(1), traces.otel(2)
    folder.write("logs/1.jsonl", [early, *other])
    assert run(folder) == (2, 2, 0, 0)
    folder.write("logs/2.jsonl", [late])
    result = ingest.run(folder.project)
    assert (result.requests, result.new, result.duplicates, result.revised) == (2, 0, 0, 1)
    assert [(row["input_tokens"], row["latency_ms"]) for row in traffic(folder).values()] == [(30, 3000)] * 2
    folder.write("logs/3.jsonl", other)
    assert run(folder) == (2, 0, 1, 0)
    # The first trace loses its answer, and must not be drawn with the tool call in the answer's place.
    (folder.root / "logs/2.jsonl").unlink()
    assert [item.input for item in draw_task_set(folder.project).items] == [traces.user(2)]
    assert b"parcel" not in (folder.root / ".evalpipe/traces.sqlite").read_bytes()


def test_a_log_that_changed_since_ingest_is_never_misread(folder):
    folder.configure(logs="log.jsonl", task_set={"sealed_fraction": 0})
    folder.write("log.jsonl", requests(range(4)))
    run(folder)
    folder.write("log.jsonl", [*requests([3, 2]), {"id": "r1", "input": "rewritten"}])
    items = draw_task_set(folder.project).items
    assert {item.request_id: item.input for item in items} == {"r2": "question 2", "r3": "question 3"}
