"""What the earlier qualifications of a dimension mean for the next judge: whether it is tuned, and on which attempt.

A judge is known by the digest of its settings, so neither its name nor its provider's choice of model matters.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from evalpipe.identity import digest
from evalpipe.judging.qualification import MIN_ITEMS

MOST_ATTEMPTS = 5
"""How many tuned judges may be held against one held-out item."""

Answers = Mapping[tuple[str, str], str]
"""A judge's labels, by the ids of the item and the system."""


@dataclass(frozen=True, slots=True)
class SeenOutput:
    item_id: str
    system_id: str
    held_out: bool
    attempted: bool = False
    """Whether it was part of a tuned judge's attempt."""


@dataclass(frozen=True, slots=True)
class Sitting:
    """One time that a judge was held against the labels. It is stored with the qualification's report."""

    judge: str
    counts_as: str
    """The judge itself, or an earlier one whose every label it repeated."""
    configured: list[str]
    """All the judges that the project had at the time."""
    outputs: list[SeenOutput]
    answers: str
    """The digest of its labels."""
    made_mistakes: bool
    qualified: bool = False
    near_miss: bool = False
    """Whether its kappa fell short, but by so little that luck could have carried it through."""


def answers_digest(answers: Answers, outputs: Sequence[SeenOutput]) -> str:
    return digest([answers.get((output.item_id, output.system_id)) for output in outputs])


def identity_of(judge: str, history: Sequence[Sitting], answers: Answers) -> str:
    """Return the judge that this one counts as.

    One that repeats an earlier judge's every label, mistakes included, has learnt nothing from them. That is the usual
    result of editing something else in a function's module.
    """
    for sitting in history:
        if judge == sitting.judge:
            return sitting.counts_as
    if any(judge in sitting.configured for sitting in history[:1]):
        return judge
    seen = {(output.item_id, output.system_id) for sitting in history for output in sitting.outputs} & answers.keys()
    for sitting in history if seen else ():
        covers = seen <= {(output.item_id, output.system_id) for output in sitting.outputs}
        if covers and answers_digest(answers, sitting.outputs) == sitting.answers:
            return sitting.counts_as
    return judge


def is_tuned(judge: str, history: Sequence[Sitting], item_ids: Collection[str]) -> bool:
    """Tell whether the judge is newer than the first sitting that found mistakes on any of these items."""
    for sitting in history:
        if judge == sitting.counts_as or judge in sitting.configured:
            return False
        if sitting.made_mistakes and any(output.item_id in item_ids for output in sitting.outputs):
            return True
    return False


def earlier_attempts(judge: str, history: Sequence[Sitting]) -> dict[str, int]:
    """Return by item how many other tuned judges were held against it before this one first was."""
    takers: dict[str, list[str]] = {}
    for sitting in history:
        for output in sitting.outputs:
            if output.attempted and sitting.counts_as not in takers.setdefault(output.item_id, []):
                takers[output.item_id].append(sitting.counts_as)
    return {item_id: [*judges, judge].index(judge) for item_id, judges in takers.items()}


def earlier_failures(judge: str, counting: Collection[tuple[str, str]], history: Sequence[Sitting]) -> int:
    """Return how many times in a row a tuned judge could have qualified and did not, before this one sat on `counting`.

    The same judge with more labels has another chance of luck, and so counts again.
    """
    failed: set[tuple[str, frozenset[tuple[str, str]]]] = set()
    for sitting in history:
        attempted = frozenset((output.item_id, output.system_id) for output in sitting.outputs if output.attempted)
        if sitting.counts_as == judge and (sitting.qualified or attempted == set(counting)):
            break
        if len(attempted) >= MIN_ITEMS:
            failed = set() if sitting.qualified else failed | {(sitting.counts_as, attempted)}
    return len(failed)


def earlier_near_misses(judge: str, answers: Answers, history: Sequence[Sitting]) -> int:
    """Return how many times in a row a judge just missed on any of these outputs, before this one gave `answers`.

    Each was a chance of luck, whether it was another judge or this one with other labels. The sittings of one judge
    with too few labels count as one.
    """
    missed: set[tuple[str, frozenset[tuple[str, str]]]] = set()
    for sitting in history:
        seen = frozenset((output.item_id, output.system_id) for output in sitting.outputs)
        if sitting.counts_as == judge and (sitting.qualified or seen == answers.keys()):
            break
        if sitting.qualified:
            missed = set()
        elif sitting.near_miss and not seen.isdisjoint(answers):
            missed.add((sitting.counts_as, seen if len(seen) >= MIN_ITEMS else frozenset()))
    return len(missed)


def recorded_parts(history: Sequence[Sitting]) -> dict[str, bool]:
    """Return by item whether it was held out when first seen. That stands even if `clean` rewrites its text."""
    return {output.item_id: output.held_out for sitting in reversed(history) for output in sitting.outputs}
