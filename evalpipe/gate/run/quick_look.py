"""Scores a system on a few of the open items. Its outputs and labels are stored as any others, and so are reused."""

from dataclasses import replace

from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError
from evalpipe.gate.run import scoring
from evalpipe.judging.judge import Judge
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial
from evalpipe.tasksets.quick_sample import quick_sample
from evalpipe.tasksets.run import outcomes


def limited(trial: Trial, limit: int | None) -> tuple[Trial, scoring.PartialLook | None]:
    """Return the trial on at most `limit` items, and what that leaves out, if anything."""
    if limit is None:
        return trial, None
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 1:
        raise EvalpipeError(f"limit is {limit!r}. Give a number of items from 1 up, as in --limit 20.")
    items = trial.task_set.items
    if limit >= len(items):
        return trial, None
    # The sample may lack the very item that shows a check or a condition to be sound.
    scoring.validate(trial)
    sample = quick_sample(items, limit)
    partial = scoring.PartialLook(len(items), *(len({item.stratum for item in some}) for some in (sample, items)))
    return replace(trial, task_set=trial.task_set.narrowed_to(sample)), partial


def run(trial: Trial, judge: Judge | None, usage: CallUsage) -> None:
    outcomes.run(trial.workspace)
    for draw in trial.draws:
        outputs.run(draw, usage)
    scoring.judge_trials(trial.draws, judge, usage)
