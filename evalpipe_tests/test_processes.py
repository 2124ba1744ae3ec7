import os
import subprocess
import sys
from itertools import count, islice

import pytest

from evalpipe.conversations.json_text import as_text, verbatim
from evalpipe.errors import EvalpipeError
from evalpipe.processes import FEWEST_BATCHES, map_batches

MANY = range(3 * FEWEST_BATCHES)
KILLED_SCRIPT = """
import itertools, os, signal
from evalpipe.processes import map_batches

print("started", flush=True)
os.cpu_count = lambda: 2
for _ in map_batches(bytes, itertools.repeat(1 << 20)):
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(autouse=True)
def _two_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)


def test_only_many_batches_go_to_other_processes():
    pid = "__import__('os').getpid()"
    assert set(map_batches(eval, [pid] * (FEWEST_BATCHES - 1))) == {os.getpid()}
    assert len(set(map_batches(eval, [pid for _ in MANY])) - {os.getpid()}) == 2


def test_results_come_in_order_with_their_digits_as_written():
    texts = [f"[{number}.50]" for number in MANY]
    assert list(map(as_text, map_batches(verbatim, texts))) == texts


def test_only_a_few_batches_are_read_ahead():
    batches = count()
    assert list(islice(map_batches(abs, batches), 50)) == list(range(50))
    assert next(batches) <= 50 + FEWEST_BATCHES


def test_a_process_that_ends_early_is_an_error_and_never_a_shorter_result():
    with pytest.raises(EvalpipeError, match="has ended early"):
        list(map_batches(os._exit, MANY))


def test_a_script_is_not_run_again_and_leaves_no_process_when_it_is_killed(tmp_path):
    (script := tmp_path / "script.py").write_text(KILLED_SCRIPT)
    # The processes share the script's standard error, so this returns only when all of them have ended.
    ended = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60, check=False)
    assert (ended.returncode, ended.stdout, ended.stderr) == (-9, "started\n", "")
