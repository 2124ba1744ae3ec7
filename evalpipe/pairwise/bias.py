"""Measures what a judge's pairwise verdicts show about the judge: whether it leans to a position, or to length."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from evalpipe.identity import digest
from evalpipe.judging.padding import padded_case
from evalpipe.pairwise.matchup import Matchup, length_of
from evalpipe.pairwise.pair import Pair
from evalpipe.stats.sign_test import chance_of_lead

_PROBED = 20
_NOISE = 0.005


@dataclass(frozen=True, slots=True)
class Bias:
    kind: Literal["prefers_first", "prefers_second", "prefers_longer"]
    message: str


@dataclass(frozen=True, slots=True)
class Padding:
    """How padded copies did against their originals."""

    won: int
    lost: int
    judged: int


@dataclass(frozen=True, slots=True)
class JudgeBehaviour:
    """How the judge behaved on one dimension, over the pairs that it saw. Nothing here is weighted by traffic."""

    consistent: int
    inconsistent: int
    inconsistency_rate: float | None
    always_first: int
    always_second: int
    longer_won: int
    shorter_won: int
    padding: Padding | None
    """It is None if padding was not tried, or if most of those verdicts are missing."""
    biases: list[Bias]

    @property
    def prefers_longer(self) -> bool:
        return any(bias.kind == "prefers_longer" for bias in self.biases)


def behaviour_of(pairs: Sequence[Pair], probes: Sequence[Pair] = ()) -> JudgeBehaviour:
    """Count the judge's verdicts and find its biases. In each of `probes`, A is the padded copy."""
    choices = Counter(pair.choices for pair in pairs if pair.choices)
    inconsistent = sum(pair.outcome == "inconsistent" for pair in pairs)
    tried = Counter(pair.outcome for pair in probes if pair.choices)
    padding = Padding(tried["a"], tried["b"], tried.total()) if 2 * tried.total() > len(probes) else None
    return JudgeBehaviour(
        choices.total() - inconsistent,
        inconsistent,
        inconsistent / choices.total() if choices else None,
        choices["first", "first"],
        choices["second", "second"],
        *_by_length(pairs),
        padding,
        [*_position_bias(pairs), *_length_bias(pairs, padding)],
    )


def longer_wins(pairs: Sequence[Pair]) -> bool:
    """Return whether the longer output wins more often than by chance. Only padding can tell bias from merit."""
    return chance_of_lead(*_by_length(pairs)) < _NOISE


def padding_probes(matchups: Iterable[Matchup]) -> list[Matchup]:
    """Pit the shorter output of some pairs against a copy of itself that says no more at greater length."""
    shorter = (
        min(matchup.first, matchup.second, key=lambda case: (length_of(case), case.system_name)) for matchup in matchups
    )
    with_text = (case for case in shorter if not case.output.only_calls_tools)
    chosen = sorted(with_text, key=lambda case: digest(case.item.item_id))[:_PROBED]
    return [Matchup(padded_case(case), case, padded="first") for case in chosen]


def _by_length(pairs: Sequence[Pair]) -> tuple[int, int]:
    won = Counter(
        (pair.lengths[0] > pair.lengths[1]) == (pair.outcome == "a")
        for pair in pairs
        if pair.outcome in ("a", "b") and pair.lengths and pair.lengths[0] != pair.lengths[1]
    )
    return won[True], won[False]


def _position_bias(pairs: Sequence[Pair]) -> Iterator[Bias]:
    """Find a lean to one position. A tie in one order and a win in the other counts for the winner's position."""
    changed = [pair.choices for pair in pairs if pair.choices and pair.outcome == "inconsistent"]
    first = sum("first" in choices for choices in changed)
    for place, count in (("first", first), ("second", len(changed) - first)):
        if chance_of_lead(count, len(changed) - count) < _NOISE:
            yield Bias(
                "prefers_first" if place == "first" else "prefers_second",
                f"prefers the output shown {place}: {count:,} of the {len(changed):,} verdicts that changed with the "
                "order went that way.",
            )


def _length_bias(pairs: Sequence[Pair], padding: Padding | None) -> Iterator[Bias]:
    if not longer_wins(pairs):
        return
    longer, shorter = _by_length(pairs)
    seen = f"prefers the longer output: it won {longer:,} of {longer + shorter:,} decided pairs"
    if padding is None:
        yield Bias("prefers_longer", f"{seen}. That may be merit: this judge could not be tried on padded outputs.")
    elif chance_of_lead(padding.won, padding.lost) < _NOISE:
        tried = f"{padding.won} of {padding.judged} outputs lost to a copy of themselves padded with empty words"
        yield Bias("prefers_longer", f"{seen}, and {tried}.")
