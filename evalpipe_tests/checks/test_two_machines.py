"""Two machines run one system at once, get different outputs, and then share what they have stored."""

import shutil

import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.report.run import report, report_items
from evalpipe.systems.run import outputs, trials
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter

pytestmark = pytest.mark.outside

MOODY = """
import os

def moody(item):
    return f"{os.environ['EVALPIPE_TEST_MOOD']} reply to {item.input}"
"""


def run_on(machine, mood, monkeypatch):
    monkeypatch.setenv("EVALPIPE_TEST_MOOD", mood)
    outputs.run(trials.trial_of(task_sets.load(machine.project), "moody"), CallUsage())


def machines(frozen, tmp_path, **sections):
    frozen.write("app.py", drafter.APP + MOODY)
    frozen.configure(systems={"moody": {"python": "app:moody", "version": "1"}}, **sections)
    return frozen, frozen.copy_to(tmp_path / "second")


def share(source, target):
    shutil.copytree(source.root / "store", target.root / "store", dirs_exist_ok=True)


@pytest.mark.parametrize(("checks", "reason"), [([{"starts_with": "good"}], "check"), ([], "regression")])
def test_no_result_score_or_verdict_of_one_output_is_used_for_another(frozen, tmp_path, monkeypatch, checks, reason):
    first, second = machines(frozen, tmp_path, checks=checks)
    run_on(first, "bad", monkeypatch)
    run_on(second, "good", monkeypatch)
    assert second.json("gate", "moody")["verdict"] == "promote"
    share(first, second)
    assert second.json("gate", "moody", status=1)["reasons"][0]["kind"] == reason


def test_the_failures_of_the_output_that_lost_are_neither_counted_nor_shown(frozen, tmp_path, monkeypatch):
    first, second = machines(frozen, tmp_path, checks=[{"starts_with": "good"}])
    run_on(first, "good", monkeypatch)
    run_on(second, "bad", monkeypatch)
    second.json("gate", "moody", status=1)
    share(first, second)
    assert second.json("gate", "moody")["verdict"] == "promote"
    shown = report_items.listing(task_sets.load(second.project), report.newest(second.project, "moody"))
    assert shown["failures"] == []
