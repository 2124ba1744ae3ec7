from dataclasses import replace

import pytest

from evalpipe.calls.journal import JOURNAL_FILE
from evalpipe.calls.usage import CallUsage
from evalpipe.checks.run import check_results
from evalpipe.errors import EvalpipeError
from evalpipe.judging.judge import resolve_judge
from evalpipe.judging.run import scores
from evalpipe.releases.run import backfill_shares
from evalpipe.releases.run.backfill import Backfill
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.run import task_sets
from evalpipe.traffic.log_rows import Gaps
from evalpipe.traffic.run import ingest_shares
from evalpipe_tests import drafter


def test_shares_judge_each_output_once_with_no_journal_in_common_and_store_as_they_go(frozen, monkeypatch):
    frozen.configure(systems={name: {"python": "app:good", "version": name} for name in ("one", "twin")})
    project, call_usage = frozen.project, CallUsage()
    for name in ("one", "twin"):
        check_results.run(trial := trial_of(task_sets.load(project), name), outputs.run(trial, CallUsage()))
    work, store = Backfill(project, resolve_judge(project, None)), scores.run

    def dies_after_storing(*arguments):
        store(*arguments)
        (project.local / JOURNAL_FILE).unlink(missing_ok=True)
        raise KeyboardInterrupt

    monkeypatch.setattr(backfill_shares, "STORED_EVERY", 20)
    monkeypatch.setattr(scores, "run", dies_after_storing)
    with pytest.raises(KeyboardInterrupt):
        backfill_shares.run(work, 0, 2, call_usage)
    monkeypatch.setattr(scores, "run", store)
    assert call_usage.judge == 20
    for share in (0, 1):
        backfill_shares.run(replace(work), share, 2, call_usage)
    assert (call_usage.judge, list(replace(work).unfinished())) == (70, [])


def test_each_log_is_in_one_share_and_the_shares_are_even(folder):
    files = [folder.write(f"logs/{name:02}.jsonl", "x" * size) for name, size in enumerate([0, 900, *[100] * 9, 0])]
    project = drafter.write(folder).project
    shares = ingest_shares.shares_of(project, files, workers=2)
    assert [name for share in shares for name in share] == [f"logs/{file.name}" for file in files]
    assert [sum(share.values()) for share in shares] == [900, 900]
    assert len(ingest_shares.shares_of(project, files[1:3], workers=50)) == 2


def test_a_column_is_absent_only_if_no_share_has_it():
    lacks_a, lacks_b, empty = Gaps([], {"a": "no a"}, True), Gaps([], {"b": "no b"}, True), Gaps([], {}, False)
    assert not ingest_shares.together([lacks_a, lacks_b], check_columns=True).absent
    with pytest.raises(EvalpipeError, match="no a"):
        ingest_shares.together([empty, lacks_a, lacks_a], check_columns=True)
