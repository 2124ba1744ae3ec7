from collections import Counter

import pytest

from evalpipe.gate import fixed_size
from evalpipe.pipeline import runs
from evalpipe.store import store


def count_calls(monkeypatch, owner, name, counts, key):
    real = getattr(owner, name)

    def counted(*arguments, **options):
        counts.update(key(*arguments))
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, counted)


@pytest.mark.outside
def test_a_gate_opens_the_store_once_reads_each_file_once_and_runs_its_test_once(frozen, monkeypatch):
    # With no reserve the queues are short, and so take the test of a fixed size.
    frozen.configure(task_set={"size": 100, "strata": ["language"], "reserve": 0})
    frozen.json("rotate")
    steps, files = Counter(), Counter()
    count_calls(monkeypatch, store.Store, "open", steps, lambda *_: ["open"])
    count_calls(monkeypatch, fixed_size, "families", steps, lambda *_: ["test"])
    count_calls(monkeypatch, store, "scan", files, lambda _, paths: paths)
    assert frozen.json("gate", "good", "--baseline", "also_good")["verdict"] == "promote"
    assert steps == {"open": 1, "test": 1}
    assert set(files.values()) == {1}


def test_a_gate_that_lacks_nothing_is_decided_without_a_run(frozen, monkeypatch):
    frozen.json("gate", "good")
    frozen.configure(gate={"require_qualified_judge": False, "delta": 0.3})
    monkeypatch.delattr(runs, "gate")
    again = frozen.json("gate", "good")
    assert (again["verdict"], again["cells"][0]["delta"], again["calls"]["judge"]) == ("promote", 0.3, 0)
    assert frozen.sql("select count(*) as count from decisions") == [{"count": 2}]


@pytest.mark.outside
def test_a_verdict_that_is_given_again_after_another_becomes_the_latest(frozen):
    strict = {"require_qualified_judge": False}
    for policy, status in [(strict, 1), (strict | {"delta": 1, "delta_group": 1}, 0), (strict, 1), (strict, 1)]:
        frozen.configure(gate=policy)
        verdict = frozen.json("gate", "bad_in_turkish", status=status)["verdict"]
        assert frozen.json("report", "bad_in_turkish")["verdict"] == verdict
    assert frozen.sql("select count(*) as count from decisions") == [{"count": 3}]
