"""Two systems' scores on the same items, side by side."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

import numpy as np

from evalpipe.checks.kinds import KINDS
from evalpipe.checks.tool_calls import expects_text
from evalpipe.config.project import LOGGED
from evalpipe.gate.case_changes import listed
from evalpipe.gate.decision import Role
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.fixed_size import step_of
from evalpipe.gate.unlogged_calls import without_net_gain
from evalpipe.judging.run.scores import ScoringBatch
from evalpipe.stats.scores import Scores, mean_where
from evalpipe.stats.segments import Flags
from evalpipe.systems.commits.finding import current_commit
from evalpipe.systems.run import outputs
from evalpipe.tasksets.output import Output
from evalpipe.wording import counted


def pairs_of(
    baseline: Sequence[ScoringBatch], candidate: Sequence[ScoringBatch], contaminated: Iterable[str] = ()
) -> dict[str, Pairs]:
    """From each system's repeats. A repeat counts for both or for neither.

    Where failures are rare, a mean of several repeats is usually below a single one, which would pass for a drop.
    """
    by_repeat, left_out = {batch.trial.repeat: batch for batch in baseline}, set(contaminated)
    shared = [batch for batch in candidate if batch.trial.repeat in by_repeat]
    repeats = [_paired(by_repeat[batch.trial.repeat], batch, left_out) for batch in shared]
    return {name: _mean([pairs[name] for pairs in repeats]) for name in repeats[0]} if repeats[1:] else repeats[0]


def on_repeats(baseline: Sequence[ScoringBatch], repeats: int, role: Role) -> Iterator[str]:
    if repeats == 1:
        return
    if len(baseline) == repeats and len(baseline[-1].outputs) == len(baseline[0].outputs):
        yield f"Against the {role}, an item's score is the mean of {repeats} repeats of each system."
    elif not baseline[0].trial.can_repeat:
        yield (
            f"Every repeat was checked. The {role} {baseline[0].trial.system.name} cannot be repeated, so "
            "scores are compared only on the repeats that it has."
        )


def unpaired(baseline: ScoringBatch, candidate: ScoringBatch, role: Role) -> Iterator[str]:
    """Notes on the items that have no pair through no fault of the judge."""
    system, items = baseline.trial.system, baseline.trial.task_set.items
    if failed := _failed(baseline):
        fate = "left out of the comparison" if system.kind == LOGGED else "missing pairs"
        yield f"The {role} gave an error or an empty output for {counted(len(failed), 'item')}: they are {fate}."
    if unserved := len(_never_served(baseline)):
        noun = "written item" if any(item.is_case for item in items) else "adversarial item"
        yield (
            f"The logs hold no output for the {counted(unserved, noun)}, so there the candidate is held "
            "to the checks and to staying off the worst anchor."
        )
    if newer := _newer_cases(baseline):
        failing = {
            item.item_id: item
            for scored in candidate.scores().values()
            for item in compress(candidate.trial.task_set.items, scored.at_worst)
            if item.item_id in newer
        }
        which = f"{len(failing):,} of them: {listed(list(failing.values()))}" if failing else "none of them"
        yield (
            f"The {role} was never run on {counted(len(newer), 'case')}, so only the others are compared. "
            f"The candidate is at a worst anchor on {which}."
        )
    if (absent := len(items) - len(baseline.outputs) - unserved - len(newer)) and not baseline.trial.callable:
        why = (
            "the logs hold neither an output nor an error (see logs.fields.error)"
            if system.kind == LOGGED
            else "it can no longer be called, as no configured system has its system_id"
        )
        yield f"The {role} has no output for {counted(absent, 'item')}: {why}."
    for name, flags in baseline.applicable.items():
        if lost := sum(before and not after for before, after in zip(flags, candidate.applicable[name], strict=True)):
            yield f"{name} applies to {counted(lost, 'item')} for the {role} and not for the candidate."
        if new := sum(after and not before for before, after in zip(flags, candidate.applicable[name], strict=True)):
            fate = "where only a failure counts" if name in baseline.judge.checked else "which are not gated"
            yield f"{name} applies to {counted(new, 'item')} for the candidate alone, {fate}."


def ways_out(baseline: ScoringBatch, role: Role) -> Iterator[str]:
    """What would supply the pairs that the baseline lacks and that running again cannot."""
    trial, system = baseline.trial, baseline.trial.system
    other = "name another with --baseline" if role == "baseline" else "change gate.floor"
    failed, absent = len(_failed(baseline)), len(trial.task_set.items) - len(baseline.outputs)
    if system.kind == LOGGED:
        if absent > len(_never_served(baseline)):
            yield (
                f"The {role}'s outputs were copied from the logs when the set was drawn, and some were not there. "
                f"Configure the system that served them, and {other}."
            )
    elif absent > len(_newer_cases(baseline)) and not trial.callable:
        command = f"gate {system.name} --release TAG" if trial.task_set.unsealed else f"score {system.name}"
        tag = ", with the tag that it had" if trial.task_set.unsealed else ""
        back = "Check out the commit that it ran from" if current_commit(trial.workspace) else "Put its files back"
        yield (
            f"The {role} {system.name} ({system.system_id}) has changed, so its missing outputs cannot be made here. "
            f"{back} and run `evalpipe {command}` on this store{tag}; or {other}."
        )
    elif failed:
        afresh = f"{outputs.how_to_rerun(trial)} Otherwise" if trial.callable else "It can no longer be called, so"
        yield f"The {role} {system.name} failed on {counted(failed, 'item')}. {afresh} {other}."


def can_retry(batches: Iterable[ScoringBatch]) -> bool:
    return any(batch.unscored or outputs.lacking(batch.trial, batch.outputs) for batch in batches)


def _paired(baseline: ScoringBatch, candidate: ScoringBatch, left_out: set[str]) -> dict[str, Pairs]:
    """What will never have a score is left out, not missing: a request that failed in production, or a later repeat."""
    trial, left_out = baseline.trial, left_out | _never_served(baseline) | _newer_cases(baseline)
    if trial.system.kind == LOGGED or trial.repeat > 1:
        left_out |= _failed(baseline)
    if trial.repeat > 1 and not trial.can_repeat:
        left_out |= {item.item_id for item in trial.task_set.items} - baseline.outputs.keys()
    pairable = np.array([item.item_id not in left_out for item in trial.task_set.items])
    before, after = baseline.scores(), candidate.scores()
    for name in baseline.judge.checked & before.keys():
        before[name], after[name] = (
            _beside_failures(baseline, name, before[name], after[name]),
            _beside_failures(candidate, name, after[name], before[name]),
        )
    identical = np.array(
        [
            _is_same(baseline.outputs.get(item.item_id), candidate.outputs.get(item.item_id))
            for item in trial.task_set.items
        ],
        dtype=np.bool_,
    )
    pairs = {
        name: Pairs(
            scores.values,
            after[name].values,
            scores.applicable & after[name].applicable & pairable,
            applies=_applies(baseline, candidate, name, pairable),
            identical=identical,
        )
        for name, scores in before.items()
    }
    strayed = {key for batch in (baseline, candidate) for key, output in batch.outputs.items() if output.unlogged_calls}
    if not strayed:
        return pairs
    unlogged = np.array([item.item_id in strayed for item in trial.task_set.items])
    return {name: without_net_gain(of_dimension, unlogged) for name, of_dimension in pairs.items()}


def _is_same(old: Output | None, new: Output | None) -> bool:
    if not (old and new):
        return False
    return (old.text, old.actions, old.context) == (new.text, new.actions, new.context)


def _beside_failures(batch: ScoringBatch, dimension: str, own: Scores, other: Scores) -> Scores:
    """Count an abstention as a pass where the other system fails the check.

    Otherwise a candidate could refuse, or make a faulty call, wherever the baseline gives that check nothing to decide.
    """
    abstained = np.array([(dimension, item.item_id) in batch.abstained for item in batch.trial.task_set.items])
    passes = abstained & other.at_worst
    values = own.values.copy()
    values[passes] = 1.0
    return Scores(values, own.applicable | passes)


def _applies(baseline: ScoringBatch, candidate: ScoringBatch, dimension: str, pairable: Flags) -> Pairs | None:
    """None where the dimension applies to the same items on both sides.

    Two ways to leave it are no failure, and do not count: to find documents where the other system found none, and to
    give a check no text where the reference calls a tool.
    """
    before, after = (np.array(batch.applicable[dimension], dtype=np.bool_) for batch in (baseline, candidate))
    if (before == after).all():
        return None
    counts, check = pairable.copy(), baseline.trial.workspace.config.rubric[dimension].check
    for place, item in enumerate(baseline.trial.task_set.items):
        old, new = (batch.outputs.get(item.item_id) for batch in (baseline, candidate))
        if not (old and old.answered and new and new.answered):
            counts[place] = False
        elif before[place] != after[place] and check:
            counts[place] &= (
                not KINDS[check.kind].reads_only_text(check.field) or expects_text(item.reference) is not False
            )
        elif before[place] != after[place]:
            within = old if before[place] else new
            counts[place] &= bool(item.context if within.context is None else within.context)
    return Pairs(np.ma.MaskedArray(before, dtype=np.float64), np.ma.MaskedArray(after, dtype=np.float64), counts)


def _mean(repeats: Sequence[Pairs]) -> Pairs:
    counts = [pairs.applicable for pairs in repeats]
    return Pairs(
        mean_where([pairs.baseline for pairs in repeats], counts),
        mean_where([pairs.candidate for pairs in repeats], counts),
        np.any(counts, axis=0),
        step=min(map(step_of, repeats)),
        applies=_mean(applies) if (applies := [pairs.applies for pairs in repeats if pairs.applies]) else None,
        identical=np.all([pairs.identical for pairs in repeats if pairs.identical is not None], axis=0),
    )


def _failed(batch: ScoringBatch) -> set[str]:
    return {item_id for item_id, output in batch.outputs.items() if not output.answered}


def _never_served(batch: ScoringBatch) -> set[str]:
    items = batch.trial.task_set.items if batch.trial.system.kind == LOGGED else []
    return {item.item_id for item in items if item.is_beside_traffic}


def _newer_cases(batch: ScoringBatch) -> set[str]:
    """Return the cases that a past attempt was never asked, unless they are most of them: the rest then say little."""
    trial = batch.trial
    if trial.callable or trial.committed or trial.system.kind == LOGGED or trial.repeat > 1:
        return set()
    every = {item.item_id for item in trial.task_set.items if item.is_case}
    newer = every - batch.outputs.keys()
    return newer if 2 * len(newer) <= len(every) else set()
