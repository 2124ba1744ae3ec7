"""The journal goes with the machine, so only what has reached the store is saved."""

import shutil
import signal
import time

import pytest

from evalpipe.calls import checkpoints
from evalpipe.calls.usage import CallUsage
from evalpipe.judging.run import scores
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter

APP = """
import itertools, pathlib, time

calls, here = itertools.count(), pathlib.Path(__file__).parent

def held_up(table):
    "The 21st call waits for the table to grow, or for ever while there is a file `hold`."
    if next(calls) == 20:
        (here / "waiting").touch()
        deadline = time.monotonic() + 60
        while (here / "hold").exists() or len(list(here.glob(f"store/{table}/*/*.parquet"))) < 1 + (table == "outputs"):
            assert time.monotonic() < deadline
            time.sleep(0.02)

def slow(item):
    held_up("outputs")
    return good(item)

def slow_label(item, output, dimension):
    held_up("scores")
    return "held"
"""


@pytest.fixture
def slow(frozen):
    frozen.write("app.py", drafter.APP + APP)
    frozen.configure(
        systems={"slow": {"python": "app:slow", "version": "1", "concurrency": 1}},
        judges={"j1": {"python": "app:slow_label", "concurrency": 1}},
    )
    return frozen


def test_a_long_step_stores_each_output_once_while_it_runs(slow, monkeypatch):
    monkeypatch.setattr(checkpoints, "EVERY_S", 0)
    trial = trial_of(task_sets.load(slow.project), "slow")
    assert all(output.answered for output in outputs.run(trial, CallUsage()).values())
    assert len(slow.project.store.read("outputs", trial.system.system_id)) == 70


def test_a_long_step_stores_each_judgment_once_while_it_runs(slow, monkeypatch):
    monkeypatch.setattr(checkpoints, "EVERY_S", 0)
    trial = trial_of(task_sets.load(slow.project), "logged")
    scores.run([scores.batch_of(trial, resolve_judge(slow.project, None), outputs.load(trial))], CallUsage())
    assert slow.project.store.read("scores")["score"].to_list() == [1] * 70


@pytest.mark.outside
@pytest.mark.parametrize(("system", "role"), [("slow", "system"), ("logged", "judge")])
def test_sigterm_stores_the_calls_that_have_finished(slow, system, role):
    slow.write("hold", "")
    process = slow.start("score", system)
    while not (slow.root / "waiting").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    assert "Interrupted" in process.communicate(timeout=120)[1]
    assert process.returncode == 2
    shutil.rmtree(slow.root / ".evalpipe")
    assert slow.json("score", system, "--dry-run")["calls"][role] == 50
