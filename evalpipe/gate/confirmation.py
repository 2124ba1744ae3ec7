"""Tells whether a fall to the worst anchor is the candidate's doing or chance, by trying the item again.

The output that raised the suspicion was picked for being bad, so only the fresh tries count. Every try is judged
afresh too, since one mistaken label is as likely a cause as one unlucky output.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

from evalpipe.gate.comparison import FALSE_ALARMS
from evalpipe.gate.decision import FallStatus, Role
from evalpipe.stats.fisher import chance_of_more_failures

FALSE_CONFIRMATIONS = 0.003
"""The chance that any fall of an unchanged system is confirmed, where the baseline can be called."""
LEFT_FOR_CELLS = 1 - FALSE_CONFIRMATIONS / FALSE_ALARMS
"""The part of the false alarms that the cells may use where a fall can block too."""
SCREENING_TRIES = 4
ROUNDS = 3
# One failure more than the other side gives a chance of at least 0.5, and is not worth another round.
_NO_DIFFERENCE = 0.4

Side = Literal["callable", "fixed", "absent"]
"""Whether the baseline can answer the item again, has only its stored output, or has no score for the item."""


@dataclass(frozen=True, slots=True)
class Suspect:
    """An item that is at the worst anchor with the candidate, and was not with the baseline or the floor."""

    against: Role
    dimension: str
    item_id: str
    baseline: Side


@dataclass(frozen=True, slots=True)
class Tries:
    """One side's fresh tries of an item."""

    made: int = 0
    failed: int = 0
    """How many were at the worst anchor."""
    missing: int = 0
    """How many lack an output or a judgment."""
    varied: bool = False
    """Whether any output differed from the one that the gate first saw."""


@dataclass(frozen=True, slots=True)
class Retrial:
    status: FallStatus
    candidate: Tries
    baseline: Tries


Observe = Callable[[Sequence[Suspect], int, bool], Mapping[Suspect, tuple[Tries, Tries]]]
"""Takes suspects, a number of tries and whether to try the baseline too. Gives both sides' tries, candidate first."""


def tries_per_round(suspects: int) -> int:
    """Return the fewest tries for which failing always, against never, is beyond chance.

    >>> tries_per_round(1), tries_per_round(40)
    (7, 9)
    """
    return next(tries for tries in count(1) if chance_of_more_failures(tries, 0, tries) <= _level(suspects))


def confirm(
    suspects: Sequence[Suspect], rises: Mapping[tuple[Role, str], int], observe: Observe
) -> dict[Suspect, Retrial]:
    """Try the suspects in rounds until each is settled, or another item of its dimension is confirmed.

    `rises` counts, by comparison and dimension, the items that did the opposite of a suspect.
    """
    if not suspects:
        return {}
    screened = observe(suspects, SCREENING_TRIES, False)
    retrials = {suspect: Retrial(_screen(suspect, tries[0]), *tries) for suspect, tries in screened.items()}
    level, per_round = _level(len(suspects)), tries_per_round(len(suspects))
    for number in range(1, ROUNDS + 1):
        blocked = {suspect.dimension for suspect, retrial in retrials.items() if retrial.status == "confirmed"}
        waiting = [suspect for suspect in suspects if retrials[suspect].status == "suspected"]
        if not (waiting := [suspect for suspect in waiting if suspect.dimension not in blocked]):
            break
        observed = observe(waiting, number * per_round, True)
        is_deterministic = not any(tries[0].varied for tries in [*screened.values(), *observed.values()])
        for suspect, (candidate, baseline) in observed.items():
            status = _test(candidate, baseline, level, is_last=number == ROUNDS)
            if status == "confirmed" and suspect.baseline == "fixed" and not is_deterministic:
                status = _against_one_output(candidate, is_last=number == ROUNDS)
            retrials[suspect] = Retrial(status, candidate, baseline)
    return _without_lucky_logs(retrials, rises)


def _level(suspects: int) -> float:
    return FALSE_CONFIRMATIONS / ROUNDS / suspects


def _screen(suspect: Suspect, candidate: Tries) -> FallStatus:
    """Most chance falls never recur, and so cost a few calls to the candidate alone."""
    needed = candidate.made if suspect.baseline == "absent" else 1
    if candidate.failed >= needed:
        return "no_baseline" if suspect.baseline == "absent" else "suspected"
    return "unfinished" if candidate.failed + candidate.missing >= needed else "chance"


def _test(candidate: Tries, baseline: Tries, level: float, *, is_last: bool) -> FallStatus:
    """A fall is confirmed or cleared only if it would be whatever the missing tries hold."""
    at_best = chance_of_more_failures(candidate.failed, baseline.failed + baseline.missing, candidate.made)
    at_worst = chance_of_more_failures(candidate.failed + candidate.missing, baseline.failed, candidate.made)
    cleared_above = level if is_last else _NO_DIFFERENCE
    if at_best <= level:
        return "confirmed"
    if at_worst > cleared_above:
        return "chance"
    return "unfinished" if at_best > cleared_above else "suspected"


def _against_one_output(candidate: Tries, *, is_last: bool) -> FallStatus:
    """A baseline's one stored output may have been lucky, so a noisy candidate must fail every try of every round."""
    if candidate.failed + candidate.missing < candidate.made:
        return "no_baseline"
    if not is_last:
        return "suspected"
    return "unfinished" if candidate.missing else "confirmed"


def _without_lucky_logs(
    retrials: Mapping[Suspect, Retrial], rises: Mapping[tuple[Role, str], int]
) -> dict[Suspect, Retrial]:
    """Items that two equal systems often fail go the baseline's way as often as the candidate's.

    So items that fail often but not always, against one stored output, cast doubt only if they outnumber the rises.
    """
    doubted = [key for key, retrial in retrials.items() if retrial.status == "no_baseline" and key.baseline == "fixed"]
    counts = Counter((suspect.against, suspect.dimension) for suspect in doubted)
    return dict(retrials) | {
        suspect: Retrial("chance", retrials[suspect].candidate, retrials[suspect].baseline)
        for suspect in doubted
        if counts[place := (suspect.against, suspect.dimension)] <= rises.get(place, 0)
    }
