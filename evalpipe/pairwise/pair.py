"""What became of one pair of outputs. Only a verdict that holds in both orders counts."""

from dataclasses import dataclass
from typing import Literal

from evalpipe.pairwise.matchup import Choice, opposite

Outcome = Literal["a", "b", "tie", "identical", "inconsistent", "missing", "unanswered"]
"""A `missing` pair lacks a verdict in one order or both. In an `unanswered` one, a system gave nothing to judge."""

POINTS: dict[Outcome, float] = {"a": 1.0, "b": 0.0, "tie": 0.5, "identical": 0.5}
"""What A gets, for each outcome that counts."""
_WINNER: dict[Choice, Outcome] = {"first": "a", "second": "b", "tie": "tie"}


@dataclass(frozen=True, slots=True)
class Pair:
    outcome: Outcome
    choices: tuple[Choice, Choice] | None = None
    """The judge's choice with A first and with B first, if it gave both."""
    lengths: tuple[int, int] | None = None
    """The lengths of A's output and of B's, if they are known."""


def judged_pair(a_first: Choice | None, b_first: Choice | None, lengths: tuple[int, int] | None = None) -> Pair:
    """Combine the choices made in the two orders.

    >>> [judged_pair(*two).outcome for two in [("first", "second"), ("first", "first"), ("tie", "first"), (None, None)]]
    ['a', 'inconsistent', 'inconsistent', 'missing']
    """
    if a_first is None or b_first is None:
        return Pair("missing", None, lengths)
    return Pair(_WINNER[a_first] if a_first == opposite(b_first) else "inconsistent", (a_first, b_first), lengths)


def scored_pair(a: float | None, b: float | None, lengths: tuple[int, int]) -> Pair:
    """Compare two outputs that were each labelled alone. The higher label wins, and there is no order."""
    if a is None or b is None:
        return Pair("missing", None, lengths)
    return Pair("tie" if a == b else "a" if a > b else "b", None, lengths)
