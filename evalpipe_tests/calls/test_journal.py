import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from evalpipe.calls.journal import JOURNAL_FILE
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.errors import EvalpipeError
from evalpipe.systems.running import estimate_system
from evalpipe.systems.system import resolve_system
from evalpipe_tests.calling import COST, cases, items, judge, judge_in, model_at, run, system_in
from evalpipe_tests.endpoint import NEVER, Endpoint, verdict


def start(project, work):
    code = f"""
import pathlib, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
from evalpipe_tests.calling import *
project = open_workspace(pathlib.Path({str(project.root)!r}))
{work}"""
    return subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[2], stderr=subprocess.DEVNULL)


@pytest.mark.outside
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_repeats_no_finished_call_and_its_totals_count_everything(tmp_path, ending):
    with Endpoint([*[verdict("held")] * 6, "prose", "prose", NEVER]) as endpoint:
        project = judge_in(tmp_path, **model_at(endpoint, concurrency=1))
        process = start(project, "judge(project, cases(10))")
        endpoint.wait_for(9)
        process.send_signal(ending)
        assert process.wait(30) == -ending
        endpoint.script = verdict("slips")
        judgments = judge(project, cases(10), call_usage := CallUsage())
        judge(project, cases(10), again := CallUsage())
    assert sorted(judgment.label for judgment in judgments) == ["held"] * 6 + ["slips"] * 4
    assert len(endpoint.requests) == 9 + 4
    assert call_usage == CallUsage(judge=4, reused=6, cost_usd=pytest.approx(12 * COST))
    assert again == CallUsage(reused=10, cost_usd=pytest.approx(10 * COST))


@pytest.mark.outside
def test_two_processes_share_one_journal(tmp_path):
    with Endpoint() as endpoint:
        project = system_in(tmp_path, **model_at(endpoint))
        processes = [start(project, f"run(project, items(300)[{half}::2])") for half in (0, 1)]
        assert [process.wait(60) for process in processes] == [0, 0]
        run(project, items(300))
    assert len(endpoint.requests) == 300


def test_a_hung_function_does_not_keep_the_process_alive(tmp_path):
    files = {"app.py": "import time\ndef reply(item): time.sleep(3600)"}
    project = system_in(tmp_path, files, python="app:reply", version="1", timeout_s=0.1)
    assert start(project, "assert 'no answer within 0.1 s' in run(project)[0].error").wait(30) == 0


def test_only_what_can_change_the_answer_makes_a_new_call(tmp_path, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "another-key")
    with Endpoint() as endpoint, Endpoint() as other:

        def calls(repeat=0, **changes):
            run(
                system_in(tmp_path, **model_at(endpoint, **changes)),
                call_usage=(call_usage := CallUsage()),
                repeat=repeat,
            )
            return call_usage.system

        assert calls() == 1
        assert calls(concurrency=2, api_key_env="OTHER_KEY", retries=0) == 0
        assert calls(model="openai/other") == 1
        assert calls(api_base=other.openai) == 1
        assert calls(decoding={"temperature": 0}) == 1
        assert calls(tools=[{"type": "function", "function": {"name": "look_up"}}]) == 1
        assert calls(repeat=1) == 1


def test_identical_calls_are_made_once_and_journalled_under_each_item(tmp_path):
    twins = [replace(item, input="the same") for item in items(3)]
    with Endpoint() as endpoint:
        project = system_in(tmp_path, **model_at(endpoint))
        outputs = run(project, twins, call_usage := CallUsage())
    assert call_usage == CallUsage(system=1, reused=2, cost_usd=pytest.approx(COST))
    assert [output.cost_usd for output in outputs] == pytest.approx([COST] * 3)
    with closing(sqlite3.connect(project.local / JOURNAL_FILE)) as journal:
        assert sorted(journal.execute("select item_id from calls")) == [("i0",), ("i1",), ("i2",)]


def test_an_estimate_calls_nothing_and_leaves_out_what_is_journalled(tmp_path):
    with Endpoint() as endpoint:
        project = system_in(tmp_path, **model_at(endpoint, decoding={"max_tokens": 10}))
        system = resolve_system(project, "v1")
        run(project, items(2))
        assert estimate_system(project, system, items(2)) == Estimate(0, 0.0)
        assert estimate_system(project, system, items(5)) == Estimate(3, pytest.approx(3 * (0.01 + 0.1), rel=0.05))
    assert len(endpoint.requests) == 2


def test_a_damaged_journal_is_named(tmp_path):
    project = system_in(tmp_path, command="echo Hi", version="1")
    (project.local / JOURNAL_FILE).write_text("not a database " * 100)
    with pytest.raises(EvalpipeError, match=r"journal.sqlite cannot be used.*delete"):
        run(project)
