"""What fails with no check configured: a secret in an output, and a reply that was cut short."""

import json
import sys

import polars as pl
import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.run import gate_requests
from evalpipe.shadow.harm import Series
from evalpipe.shadow.parts import Part
from evalpipe.systems.run import outputs, trials
from evalpipe.tasksets.run import task_sets
from evalpipe.testing import assert_output_passes, assert_system_passes
from evalpipe_tests import drafter
from evalpipe_tests.endpoint import Endpoint, Reply
from evalpipe_tests.folders import Folder

PASSWORD = 'Hu"nter2!ş9'
MORE = """
import os

def leaks(item):
    return f"good reply, with {os.environ['DB_PASSWORD']}"

def cut(item):
    return {"output": "good, but", "finish_reason": "length"}
"""


@pytest.fixture
def project(frozen, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    frozen.write("app.py", drafter.APP + MORE)
    frozen.configure(systems={name: {"python": f"app:{name}", "version": "1"} for name in ("leaks", "cut")})
    return frozen


@pytest.fixture
def bare(folder):
    folder.configure(checks=[])
    return folder.root


def blocking(result):
    return {check["name"]: check["failed"] for check in result["checks"] if check["blocks"]}


def test_a_secret_in_the_outputs_blocks_and_is_stored_nowhere(project):
    result = project.json("gate", "leaks", status=1)
    assert blocking(result) == {"no_secret": 70}
    assert "the output held $DB_PASSWORD, which is stored as [secret]" in result["reasons"][0]["message"]
    assert set(project.project.store.read("outputs", result["candidate"]["system_id"])["output"]) == {
        "good reply, with [secret]"
    }
    assert not any(b"nter2" in file.read_bytes() for file in project.root.rglob("*") if file.is_file())
    # Shadow excuses as many errors as production has, and no secret.
    evidence = gate_requests.ask(project.project, "leaks", None, None, None).screened
    part = Part("all", [], requests=1000, items=len(evidence.items), failure_rate=1.0, groups=[])
    series = Series([[part]], {item.item_id: (0, part) for item in evidence.items})
    excused = series.with_errors(evidence, {}, has_failed=True)
    assert [check.name for check in excused.checks if check.blocks] == ["no_secret"]


@pytest.mark.outside
@pytest.mark.parametrize("kind", ["model", "http", "command", "recorded"])
def test_every_kind_of_system_has_its_secrets_noted(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    folder = Folder(tmp_path)
    folder.write("logs.jsonl", [{"id": "r1", "input": "Hi", "output": f"Use {PASSWORD}"}])
    folder.configure(logs="logs.jsonl", task_set={"min_per_group": 0, "sealed_fraction": 0})
    folder.json("freeze")
    with Endpoint(Reply(f"Use {PASSWORD}")) as endpoint:
        chat = {"url": f"{endpoint.openai}/chat/completions", "body": {"model": "any", "messages": []}}
        system = {
            "model": {"model": "openai/any", "api_base": endpoint.openai},
            "http": {"http": chat | {"fields": {"output": "choices[0].message.content"}}, "version": "1"},
            "command": {"command": [sys.executable, "-c", "import os; print('Use', os.environ['DB_PASSWORD'])"]}
            | {"version": "1"},
            "recorded": {"recorded": "logs.jsonl"},
        }[kind]
        folder.configure(systems={"it": system})
        for name in ("it", "logged"):
            [output] = outputs.run(trials.trial_of(task_sets.load(folder.project), name), CallUsage()).values()
            assert (output.text, output.secrets) == ("Use [secret]", ("$DB_PASSWORD",))


@pytest.mark.parametrize(
    "output",
    [
        json.dumps({"body": PASSWORD}),
        {"body": PASSWORD},
        {"tool_calls": [{"name": "send", "arguments": {"to": [PASSWORD]}}]},
        {"tool_calls": [{"name": "send", "arguments": json.dumps({PASSWORD: 1})}]},
        {"output": "Done.", "context": [f"db: {PASSWORD}"]},
        "See https://db.example/?p=Hu%22nter2%21%C5%9F9",
    ],
)
def test_a_secret_fails_wherever_it_is(bare, monkeypatch, output):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    with pytest.raises(AssertionError, match=r"no_secret failed on 1 of 1:\s+the output held \$DB_PASSWORD"):
        assert_output_passes(output, project=bare)


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("DB_PASSWORD", "correct horse battery staple", None),
        ("SMTP_PASS", "Summer-2024", None),
        ("OPENAI_API_KEY", "sk-" + "a1B2" * 10, None),
        ("SECRET_KEY_BASE", "9f8e7d6c5b4a39281706", None),
        ("DATABASE_URL", "postgres://app:s3cr%40t-word@db/shop", "s3cr@t-word"),
    ],
)
def test_a_secret_fails_whatever_its_variable_is_called(bare, monkeypatch, name, value, said):
    monkeypatch.setenv(name, value)
    with pytest.raises(AssertionError, match=name):
        assert_output_passes(f"It is {said or value}.", project=bare)


def test_an_ordinary_value_is_no_secret_and_stays_as_written(folder, monkeypatch):
    ordinary = {
        "DB_PASSWORD": "postgres",
        "OPENAI_API_KEY": "not-needed",
        "ADMIN_PASSWORD": "Password",
        "PIN_SECRET": "1234",
        "USE_TOKEN": "true",
        "SORT_KEY": "customer_account_number",
        "MODEL_KEY": "claude-sonnet-4-5",
        "CACHE_KEY": "release-2024",
        "STRIPE_PUBLISHABLE_KEY": "test51H8a9b7c6d5e4f",
    }
    for name, value in ordinary.items():
        monkeypatch.setenv(name, value)
    folder.configure(checks=[{"contains_all": list(ordinary.values())}])
    assert_output_passes(", ".join([*ordinary.values(), "[secret]"]), project=folder.root)


def test_an_output_that_was_stored_without_its_secrets_names_fails_by_its_mark(project):
    trial, store = trials.trial_of(task_sets.load(project.project), "leaks"), project.project.store
    outputs.run(trial, CallUsage())
    for file in store.files("outputs", trial.system.system_id):
        store.rewrite(file, pl.read_parquet(file).lazy().with_columns(secrets=pl.lit(None, pl.String)))
    assert blocking(project.json("check", "leaks", status=1)) == {"no_secret": 70}


@pytest.mark.outside
def test_replies_that_were_cut_short_block_and_get_no_score_unless_no_truncation_allows_them(project):
    result = project.json("gate", "cut", status=1)
    assert blocking(result) == {"answered": 70}
    assert "cut short (finish_reason: length)" in result["reasons"][0]["message"]
    assert project.json("score", "cut")["judgments"] == 0
    project.configure(checks=["no_truncation"])
    assert blocking(project.json("check", "cut", status=1)) == {"no_truncation": 70}
    project.configure(checks=[{"no_truncation": {"max_rate": 1}}])
    assert project.json("gate", "cut")["verdict"] == "promote"


@pytest.mark.parametrize("reason", ["max_tokens", "MAX_TOKENS", "content-filter", "FINISH_REASON_MAX_TOKENS", "SAFETY"])
def test_each_providers_word_for_a_cut_fails(bare, reason):
    with pytest.raises(AssertionError, match="answered failed"):
        assert_output_passes({"output": "It is.", "finish_reason": reason}, project=bare)


@pytest.mark.parametrize("reason", ["stop", "end_turn", "STOP", "tool_calls", "stop_sequence", "COMPLETE", None])
def test_a_finished_reply_passes(bare, reason):
    assert_output_passes({"output": "It is", "finish_reason": reason}, project=bare)


@pytest.mark.outside
def test_a_check_whose_condition_matches_no_item_is_no_pass(frozen):
    frozen.configure(checks=[{"starts_with": "good", "when": "language = 'eng'"}])
    assert "'en'" in frozen.json("check", "good", status=3)["notes"][0]
    assert "'en'" in frozen.json("gate", "good", status=3)["reasons"][0]["message"]
    with pytest.raises(AssertionError, match="matches no item"):
        assert_system_passes("good", project=frozen.root)
    frozen.configure(checks=[{"starts_with": "good", "when": "language = 'en'"}])
    assert frozen.json("check", "good")["result"] == "passed"
