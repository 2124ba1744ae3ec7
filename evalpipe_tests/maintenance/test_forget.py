import re
import signal
import sqlite3
from contextlib import closing

import polars as pl
import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.gate.run.gate_requests import ask
from evalpipe.labels.run import label_files
from evalpipe.labels.run.labels import human_labels
from evalpipe.maintenance.run import forget
from evalpipe.pipeline.liveness import alive
from evalpipe.store.contracts import contract, tables
from evalpipe.store.tombstones import identifying_columns
from evalpipe.systems.run import prompts
from evalpipe.systems.run.logged import draw_task_set
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.run import task_sets
from evalpipe.traffic.run import ingest
from evalpipe_tests import drafter, gating, rating
from evalpipe_tests.folders import Folder
from evalpipe_tests.killing import failing_after, killed

pytestmark = pytest.mark.outside

APP = """
def leaky(item):
    raise ValueError(f"cannot answer {item.input}")

def lenient(item, output, dimension):
    return "held" if item.input.endswith("0") else label(item, output, dimension)
"""
NO_ONES = {
    "metric_readings",
    "monitor_runs",
    "online_metrics",
    *("judge_models", "mirror_files", "shadow_looks"),
    *("drift", "goodhart", "release_changes", "retirements", "topic_edits", "topic_models"),
    *("erasures", "judges", "label_files", "log_files", "rejections", "release_tags", "sealed_openings", "strata"),
    *("attempts", "systems", "task_sets", "wordings", "outcome_files", "prompts"),
}
QUOTING_BY_ITEM_ID = {"shadow_decisions", "decisions", "qualifications"}


def test_every_table_is_within_reach_of_an_erasure():
    """A new table needs a request_id, item_id or session_digest column, unless it belongs in one of the sets above."""
    assert {table for table in tables() if not identifying_columns(table)} == NO_ONES | QUOTING_BY_ITEM_ID
    for table in tables():
        for name in contract(table).schema:
            assert not re.search("(request|item|session|user|trace)_(id|digest)", name) or (
                name in identifying_columns(table)
            ), f"{table}.{name}"


def number(item):
    return int(item.input.split()[-1])


def traces(folder, *words):
    """The tables and local files that hold any of them."""
    held = {file: str(pl.read_parquet(file).rows()) for file in folder.root.rglob("*.parquet")}
    held |= {file: file.read_text("latin-1") for file in (folder.root / ".evalpipe").rglob("*") if file.is_file()}
    places = (file.relative_to(folder.root) for file, text in held.items() if any(word in text for word in words))
    return {"/".join(place.parts[: 3 if place.parts[1] == "sealed" else 2]) for place in places}


@pytest.fixture(scope="module")
def used_once(tmp_path_factory):
    """Requests n and n + 60 are one person's."""
    rows = [
        {
            "id": f"r{n}",
            "input": f"secret{n}x {n}",
            "output": f"{'good' if rating.right(n) == 'held' else 'bad'} secret{n}x {n}",
            "session": f"person-{n % 60}" if n < 120 else None,
        }
        for n in range(150)
    ]
    systems = {name: {"python": f"app:{name}", "version": "1"} for name in ("good", "leaky")}
    folder = Folder(tmp_path_factory.mktemp("used"))
    drafter.write(folder, rows, task_set={"size": 70}, systems=systems, judges={"j": {"python": "app:lenient"}})
    folder.write("app.py", drafter.APP + APP)
    folder.write("labels/all.csv", rating.table(range(150)))
    folder.json("freeze")
    folder.json("gate", "good", "--release", "r1")
    folder.json("gate", "leaky", "--baseline", "logged", status=1)
    return folder


@pytest.fixture
def used(used_once, tmp_path):
    return used_once.copy_to(tmp_path / "project")


def test_a_person_is_erased_everywhere_and_never_comes_back(used):
    items = task_sets.load(used.project, unsealed=True).items
    quoted = min((item for item in items if item.subset == "rotating" and number(item) < 120), key=lambda i: i.item_id)
    mistaken = next(item for item in items if item.subset == "rotating" and number(item) in (0, 30, 60, 90))
    sealed = next(item for item in items if item.subset == "sealed" and number(item) < 120)
    people = {number(item) % 60 for item in (quoted, mistaken, sealed)}
    numbers = [n for n in range(120) if n % 60 in people]
    words = [word for n in numbers for word in (f"secret{n}x", f"'r{n}'", f'"r{n}"')]
    words += [item.item_id for item in (quoted, mistaken, sealed)]
    expected = ["traffic", "items", "outputs", "check_results", "scores", "labels", "decisions", "qualifications"]
    expected += ["qualification_judgments", "sealed/items", "sealed/scores", "sealed/labelled_requests"]
    local = {".evalpipe/dagster", ".evalpipe/journal.sqlite"}
    assert traces(used, *words) >= {f"store/{name}" for name in expected} | local

    # While a connection is open, the write-ahead log outlives the erasure.
    with closing(sqlite3.connect(used.root / ".evalpipe/journal.sqlite", isolation_level=None)) as other:
        other.execute("update calls set cost_usd = 0.5")
        assert ".evalpipe/journal.sqlite-wal" in traces(used, *words)
        answer = used.json("forget", "--session", *(f"person-{n}" for n in people))
        assert not traces(used, *words, "person-")
    assert answer["requests"] == len(numbers)
    assert used.sql("select requests from erasures where stage = 'finished'") == [{"requests": len(numbers)}]
    assert not used.sql("from decisions where settled")
    assert gating.stored(ask(used.project, "good", None, None, "r1")) is None
    left = task_sets.load(used.project, unsealed=True).items
    assert sum(item.weight or 0 for item in left) == pytest.approx(1) == sum(item.release_weight for item in left)

    again = used.json("gate", "good", "--release", "r1")
    assert (again["items"], again["calls"]["system"], again["seal"]["openings"]) == (70 - len(people), 0, 1)
    used.write("logs/copy.jsonl", (used.root / "logs/first.jsonl").read_text())
    used.write("logs/later.jsonl", [{"id": "new", "input": words[0], "session": f"person-{min(people)}"}])
    used.write("labels/all.csv", rating.table(range(150), extra=f"{quoted.item_id},c,held\n"))
    assert ingest.run(used.project).requests == 150 - len(numbers)
    draw_task_set(used.project, "v2")
    assert len(human_labels(used.project)) == 2 * (150 - len(numbers))
    assert not label_files.unread(used.project)
    assert not traces(used, *words)
    assert used.json("verify")["ok"]


def test_the_answer_does_not_tell_whether_a_request_was_sealed(frozen):
    items = task_sets.load(frozen.project, unsealed=True).items
    sealed = next(item.request_id for item in items if item.subset == "sealed")
    undrawn = min({f"r{n}" for n in range(400)} - {item.request_id for item in items})
    assert len({frozen.run("forget", one, "--dry-run", "--json").out for one in (sealed, undrawn)}) == 1
    assert frozen.json("forget", sealed) == frozen.json("forget", undrawn)
    assert len(frozen.sql("select distinct json_array_length(marks) from erasures where stage = 'begun'")) == 1
    assert len(task_sets.load(frozen.project, unsealed=True).items) == 99


def test_an_id_that_is_stored_as_a_digest_is_erased_by_its_own_spelling(folder):
    rows = [row | {"id": f"ada{n}@shop.example"} for n, row in enumerate(drafter.requests(5))]
    ingest.run(drafter.write(folder, rows).project)
    assert forget.run(folder.project, ["ada1@shop.example"]).rows == {"traffic": 1}
    folder.write("logs/copy.jsonl", rows)
    assert ingest.run(folder.project).requests == 4


def contents(folder):
    task_set = task_sets.load(folder.project, unsealed=True)
    return task_set.about, task_set.strata, task_set.items


def test_an_erasure_that_is_cut_short_is_finished_without_its_id(frozen, tmp_path):
    items = {item.subset: item for item in task_sets.load(frozen.project, unsealed=True).items}.values()
    ids = [item.request_id for item in items]
    copies = [frozen.copy_to(tmp_path / str(n), without=[".evalpipe"]) for n in range(3)]
    forget.run(frozen.project, ids)
    assert killed(copies[0], 7, "forget", *ids).returncode == -signal.SIGKILL
    for files, copy in zip((1, 8), copies[1:], strict=True):
        with failing_after(files), pytest.raises(OSError, match="Input/output"):
            forget.run(copy.project, ids)
    for copy in copies:
        assert "Run `evalpipe forget`" in copy.error("gate", "good")
        assert copy.json("forget")["finished"] == 1
        assert contents(copy) == contents(frozen)
        assert not traces(copy, *(item.item_id for item in items))
        assert not list(copy.root.rglob("*.partial"))


def test_what_another_machine_stores_again_is_found_and_erased(frozen):
    task_set = task_sets.load(frozen.project)
    item = task_set.items[0]
    forget.run(frozen.project, [item.request_id])
    task_set.append("outputs", "0" * 16, [{"item_id": item.item_id, "repeat": 1, "output": "late", "leaks": []}])
    assert "stored again" in frozen.json("verify", status=2)["faults"][0]["message"]
    assert frozen.json("forget")["rows"] == {"outputs": 1}
    assert not traces(frozen, item.item_id)


def test_nothing_is_erased_on_a_doubt(used):
    project = used.project
    assert "Add --session" in used.error("forget", "person-1")
    assert "Leave out --session" in used.error("forget", "r1", "--session")
    assert "an item's id" in used.error("forget", task_sets.load(project).items[0].item_id)
    with alive(project), pytest.raises(EvalpipeError, match="A run is under way"):
        forget.run(project, ["r1"])
    (used.root / "evalpipe.key").write_text("another")
    assert "needs the key" in used.error("forget", "r1")
    project.store.files("scores")[0].write_bytes(b"PAR1")
    assert "is not as it was written" in used.error("forget", "r1")
    assert not project.store.files("erasures")


def test_a_prompt_that_quotes_a_forgotten_request_is_erased_and_not_stored_again(folder):
    rows = [{"id": f"r{n}", "input": f"My lamp {n} arrived in pieces on Monday, please replace it"} for n in range(3)]
    old = "Tell Ada at ada@example.org that her blue kettle leaks from the handle"
    rows = [row | {"timestamp": "2024-06-01"} for row in rows] + [
        {"id": "old", "input": old, "timestamp": "2020-01-01"}
    ]
    texts = {"undrawn": old, "drawn": rows[0]["input"], "plain": "Be brief."}
    for name, text in texts.items():
        folder.write(f"{name}.txt", text)
    systems = {name: {"model": "openai/m", "prompt": f"{name}.txt"} for name in texts}
    drafter.write(folder, rows, task_set={"size": 10}, systems=systems)
    project = folder.project
    ingest.run(project)
    draw_task_set(project, "v1")

    def remembered():
        for name in texts:
            prompts.remember(project, resolve_system(project, name))
        return project.store.read("prompts")["text"].to_list()

    assert len(remembered()) == 2
    forget.run(project, ["old", "r0"])
    assert remembered() == ["Be brief."]
