"""Personal data is planted in the logs, everything is run, and every byte that evalpipe wrote or sent is searched."""

import json
import sqlite3
import sys
from contextlib import closing

import polars as pl
import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter
from evalpipe_tests.endpoint import Endpoint, Reply, verdict

NAME = "Zerrin Quaglietti"
# Joined here so that no scanner takes this file for a leak.
API_KEY = "sk-" + "proj-Zq3dEf6hIj9lMn2pQr5tUv8x"
OUR_KEY = "the-endpoints-own-key-7Hq2"
DETAILS = (
    "zq.private@plantedmail.example, +44 20 7946 0958, card 4111 1111 1111 1111, DE89370400440532013000, "
    f"SSN 536-90-4399, from 203.0.113.57, customer CUS-918273, key {API_KEY}"
)
SAID = f"{NAME} ({DETAILS})"
TRACES = (
    "Zerrin", "Quaglietti", "Зеррин", "plantedmail", "7946 0958", "2079460958", "4111 1111", "4111111111111111",
    "370400440532013000", "536-90-4399", "203.0.113.57", "CUS-918273", API_KEY[8:], OUR_KEY, "session-of-zq",
)  # fmt: skip

APP = f"""
import sys

def looks_up(item):
    return {{"output": "good, " + {SAID!r}, "context": [{SAID!r}]}}

def raises(item):
    raise KeyError({SAID!r})

if __name__ == "__main__":
    sys.exit({SAID!r})
"""


def planted_requests():
    return [
        {
            "id": f"r{number}",
            "input": [{"role": "user", "content": f"Question {number}. I am {SAID}, or Зеррин."}],
            "output": f"Dear {SAID}",
            "context": [{"text": SAID, "card": 4111111111111111}],
            "reference": f"ZERRIN'e: {DETAILS}",
            "error": f"Timeout for {SAID}" if number % 4 == 3 else None,
            "session": f"session-of-zq-{number}",
            "contact": NAME,
            "email": "zq.private@plantedmail.example",
            "customer": "CUS-918273",
            "note": f"Ring {NAME} back",
            "language": "tr" if number % 2 else "en",
        }
        for number in range(40)
    ]


def answer(request):
    if request.path == "/draft":
        return Reply(f"No such customer: {SAID}", status=500)
    if request.body["model"] == "judge":
        return verdict("held", f"It gives {DETAILS.replace('CUS-918273', '')}")
    return f"good, {request.text} {OUR_KEY if request.body['model'] == 'leaker' else ''}"


def contents(file):
    """Its bytes, and what they hold once unpacked."""
    yield file.read_bytes().decode(errors="replace")
    if file.suffix == ".parquet":
        yield repr(pl.read_parquet(file).rows())
    elif file.suffix in (".db", ".sqlite"):
        with closing(sqlite3.connect(file)) as database:
            yield "\n".join(database.iterdump())


def traces_in(text):
    text = text.casefold()
    return [trace for trace in TRACES if trace.casefold() in text or json.dumps(trace)[1:-1].casefold() in text]


@pytest.mark.outside
def test_planted_personal_data_is_nowhere_to_be_found(folder, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", OUR_KEY)
    rows = planted_requests()
    logs = folder.write("logs/planted.jsonl", rows)
    folder.write("logs/faulty.jsonl", [rows[0] | {"id": "late", "latency_ms": SAID}])
    folder.write("logs/cut.jsonl", json.dumps(rows[0] | {"id": "whole"}) + "\n" + json.dumps(rows[1])[:-9])
    folder.write("app.py", APP)
    folder.write("recorded.jsonl", [{"id": id_, "output": f"Hi {SAID}"} for id_ in ["whole", *(r["id"] for r in rows)]])
    folder.write("slipped.csv", f"id,output,latency_ms\nr0,Hi,{NAME}\n")
    with Endpoint(answer) as endpoint:
        folder.configure(
            logs={
                "path": "logs/*.jsonl",
                "attributes": {name: name for name in ("contact", "email", "customer", "note")},
            },
            privacy={"names": ["contact"], "patterns": {"customer_id": r"CUS-\d{6}"}},
            task_set={"size": 8, "strata": ["language"], "min_per_group": 1},
            checks=["no_pii"],
            rubric={"tone": drafter.TONE},
            systems={
                "model": {"model": "openai/drafter", "api_base": endpoint.openai},
                "leaker": {"model": "openai/leaker", "api_base": endpoint.openai},
                "looks_up": {"python": "app:looks_up", "version": "1"},
                "raises": {"python": "app:raises", "version": "1"},
                "command": {"command": [sys.executable, "app.py"], "version": "1"},
                "http": {"http": {"url": f"{endpoint.url}/draft"}, "version": "1"},
                "recorded": {"recorded": "recorded.jsonl"},
                "slipped": {"recorded": "slipped.csv"},
            },
            judges={"j1": {"model": "openai/judge", "api_base": endpoint.openai}},
            gate={"require_qualified_judge": False},
        )
        commands = {
            "ingest": 0,
            "freeze": 0,
            "gate model --baseline looks_up": 0,
            "gate recorded --release v1.0 --json": 3,
            "gate raises": 1,
            "gate leaker": 1,
            "score slipped": 2,
        }
        ran = {command: folder.run(*command.split()) for command in commands}
        # These two differ from `raises` only in how the error arrives, and each command takes seconds.
        task_set = task_sets.load(folder.project)
        failed = {name: repr(outputs.run(trial_of(task_set, name), CallUsage())) for name in ("command", "http")}
    assert {command: one.status for command, one in ran.items()} == commands, [one.err for one in ran.values()]

    places = {command: one.out + one.err for command, one in ran.items()} | failed
    places["the endpoint"] = repr([(request.path, request.body) for request in endpoint.requests])
    written = [file for name in ("store", ".evalpipe") for file in (folder.root / name).rglob("*") if file.is_file()]
    places |= {str(file.relative_to(folder.root)): "\n".join(contents(file)) for file in written}
    assert {place: traces for place, text in places.items() if (traces := traces_in(text))} == {}

    # The search can find what is there, and the data did pass through each place.
    assert set(TRACES) - set(traces_in(logs.read_text())) == {"2079460958", OUR_KEY}
    assert {".parquet", ".sqlite", ".db", ".duckdb"} <= {file.suffix for file in written}
    assert all("Contact-001" in places[place] for place in ("the endpoint", "gate raises", "command", "http"))


def test_a_price_and_an_allowed_value_that_come_after_the_outputs_count(frozen):
    with Endpoint("good, write to help@shop.example") as endpoint:
        system = {"model": "openai/unlisted", "api_base": endpoint.openai}
        contains = {"contains": "help@shop.example"}
        frozen.configure(
            systems={"v2": system}, checks=["no_pii"], rubric={}, judges={}, gate={"cost_per_task_usd": 0.01}
        )
        assert frozen.json("gate", "v2", status=1)["reasons"][0]["kind"] == "check"

        frozen.configure(checks=[contains, {"no_pii": {"allow": ["help@shop.example"]}}])
        assert "price" in frozen.json("gate", "v2", status=3)["reasons"][0]["message"]

        for per_million, status, cost in [(1000, 1, 0.11), (10, 0, 0.0011)]:
            frozen.configure(systems={"v2": system | {"price": {"input": per_million, "output": per_million}}})
            budgets = frozen.json("gate", "v2", status=status)["budgets"]
            assert budgets[1]["measured"] == pytest.approx(cost)
    assert len(endpoint.requests) == 70
