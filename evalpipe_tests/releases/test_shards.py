from dataclasses import replace

import pytest

from evalpipe.calls.journal import JOURNAL_FILE
from evalpipe.calls.usage import CallUsage
from evalpipe.checks.run import check_results
from evalpipe.judging.run import scores
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.releases.run import backfill_shards
from evalpipe.releases.run.backfill import Backfill
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.run import task_sets


def test_shards_judge_each_output_once_with_no_journal_in_common_and_store_as_they_go(frozen, monkeypatch):
    frozen.configure(systems={name: {"python": "app:good", "version": name} for name in ("one", "twin")})
    project, call_usage = frozen.project, CallUsage()
    for name in ("one", "twin"):
        check_results.run(trial := trial_of(task_sets.load(project), name), outputs.run(trial, CallUsage()))
    work, store = Backfill(project, resolve_judge(project, None)), scores.run

    def dies_after_storing(*arguments):
        store(*arguments)
        (project.local / JOURNAL_FILE).unlink(missing_ok=True)
        raise KeyboardInterrupt

    monkeypatch.setattr(backfill_shards, "STORED_EVERY", 20)
    monkeypatch.setattr(scores, "run", dies_after_storing)
    with pytest.raises(KeyboardInterrupt):
        backfill_shards.run(work, 0, 2, call_usage)
    monkeypatch.setattr(scores, "run", store)
    assert call_usage.judge == 20
    for shard in (0, 1):
        backfill_shards.run(replace(work), shard, 2, call_usage)
    assert (call_usage.judge, list(replace(work).unfinished())) == (70, [])
