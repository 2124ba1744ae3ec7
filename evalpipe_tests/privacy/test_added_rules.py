"""A privacy rule that is added after `freeze` protects the next call, and `clean` applies it to what is stored."""

import shutil

import pytest

from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter
from evalpipe_tests.end_to_end.test_privacy import contents
from evalpipe_tests.endpoint import Endpoint, verdict

VALUES = ("918273", "quaglietti", "zq@shop.example")
LAX = {"keep": {"kinds": ["email"]}}
STRICT = {"names": ["handle"], "patterns": {"member": r"member (?P<value>\w+)"}}


def values_in(text):
    return [value for value in VALUES if value in text.casefold()]


def freeze(folder, privacy, **settings):
    rows = [
        {
            "id": f"r{number}",
            "input": f"Question {number} on member 918273 for quaglietti, zq@shop.example",
            "output": f"Reply {number}: quaglietti has 918273 and zq@shop.example",
            "handle": "quaglietti",
            "note": "member 918273",
        }
        for number in range(12)
    ]
    folder.write("logs/all.jsonl", rows)
    logs = {"path": "logs/*.jsonl", "attributes": {"note": "note", "handle": "handle"}}
    folder.configure(logs=logs, privacy=privacy, task_set={"size": 8}, **settings)
    folder.json("freeze")


def answer(request):
    if request.body["model"] == "judge":
        return verdict("held", f"It repeats {values_in(request.text)}")
    return f"good, {request.text}"


@pytest.mark.outside
def test_added_rules_protect_the_next_call_and_clean_leaves_no_trace(folder, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    with Endpoint(answer) as endpoint:
        freeze(
            folder,
            LAX,
            checks=[{"contains": "goodbye", "warn": True}],
            rubric={"tone": drafter.TONE},
            systems={name: {"model": f"openai/{name}", "api_base": endpoint.openai} for name in ("old", "new")},
            judges={"j1": {"model": "openai/judge", "api_base": endpoint.openai}},
            gate={"require_qualified_judge": False},
        )

        def calls(*command):
            before = len(endpoint.requests)
            ran = folder.run(*command)
            assert ran.status in (0, 3), ran.err
            return [request.body for request in endpoint.requests[before:]], ran.out

        assert values_in(repr(calls("gate", "old", "--release", "v1.0"))) == list(VALUES)
        folder.configure(privacy=STRICT)
        folder.json("report", "--out", str(folder.root / "page.html"))
        assert values_in((folder.root / "page.html").read_text()) == []
        sent, printed = calls("gate", "new", "--baseline", "old")
        assert {body["model"] for body in sent} == {"new", "judge"}
        assert values_in(repr(sent) + printed) == []

        def stored():
            files = [file for name in ("store", ".evalpipe") for file in (folder.root / name).rglob("*")]
            return {str(file) for file in files if file.is_file() and values_in("".join(contents(file)))}

        assert folder.json("clean", "--dry-run")["rows"]["items"]
        assert stored()
        folder.json("clean")
        assert stored() == set()
        assert folder.json("clean")["rows"] == {}
        assert folder.json("verify")["ok"]
        assert calls("score", "new")[0] == []


@pytest.mark.outside
def test_an_item_and_its_stored_output_get_the_same_pseudonyms_without_the_key(folder):
    freeze(folder, {})
    folder.configure(privacy={"patterns": STRICT["patterns"]})
    (folder.root / "evalpipe.key").unlink()
    task_set = task_sets.load(folder.project)
    item = task_set.items[0]
    output = outputs.load(trial_of(task_set, "logged"))[item.item_id]
    assert "on member Member-001 for" in item.input
    assert "has Member-001 and" in output.text
    assert output.leaks == ()


@pytest.mark.outside
@pytest.mark.parametrize("privacy", [STRICT, LAX, {"enabled": False}])
def test_rules_that_were_there_from_the_start_change_nothing(folder, privacy):
    freeze(folder, privacy)
    assert folder.json("clean")["rows"] == {}


@pytest.mark.outside
def test_no_pii_applies_a_pattern_that_is_newer_than_the_output(folder):
    exchanges = {
        "leaks": ("Hello", "That is CUS-999999"),
        "repeats": ("I am CUS-888888", "Hello, CUS-888888"),
        "allowed": ("An example?", "It looks like cus-000000"),
    }
    rows = [{"id": name, "input": asked, "output": answered} for name, (asked, answered) in exchanges.items()]
    folder.write("logs/all.jsonl", rows)
    checks = [{"no_pii": {"allow": ["CUS-000000"]}}]
    folder.configure(logs={"path": "logs/*.jsonl"}, task_set={"sealed_fraction": 0}, checks=checks)
    folder.json("freeze")
    assert folder.json("check", "logged")["outputs"] == 3
    folder.configure(privacy={"patterns": {"customer_id": r"(?i)\bCUS-\d{6}\b"}})
    assert folder.json("check", "logged", status=1)["checks"][1]["failed"] == 1
    failed = folder.sql("select request_id from check_results join items using (item_id) where not passed")
    assert failed == [{"request_id": "leaks"}]


def test_a_new_name_field_without_the_logs_stops_the_command(folder):
    freeze(folder, {})
    folder.configure(privacy={"names": ["handle"]})
    shutil.rmtree(folder.root / "logs")
    assert "Run `evalpipe clean` where they are" in folder.error("score", "logged")
