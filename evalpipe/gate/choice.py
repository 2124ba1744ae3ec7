"""Chooses among candidates: they are gated from the most wanted down, until one is shown to be no worse.

The chance of a false proof is split evenly among them, so the order may depend on anything, their scores included.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from evalpipe.errors import either
from evalpipe.gate.decision import Cell, Verdict
from evalpipe.wording import counted

COST, LATENCY = "cost", "latency"
# As much of a figure may be missing as of a cell's pairs.
_LEAST_KNOWN = 0.95


@dataclass(frozen=True, kw_only=True)
class Measured:
    """A system's figures on the core, weighted by traffic. One that is unknown is None, never 0."""

    name: str
    system_id: str
    cost_per_task_usd: float | None = None
    p95_latency_ms: float | None = None


@dataclass(frozen=True, kw_only=True)
class Candidate(Measured):
    score: float | None = None
    """Its score on the core, if the choice is by a dimension."""
    verdict: Verdict | None = None
    """None if it was not gated."""
    proven: bool = False
    claim: str | None = None
    reason: str | None = None
    """The most telling reason why it is not `promote`."""
    cells: tuple[Cell, ...] = ()
    """Each dimension's overall cell, on the pairs that its gate needed."""


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What `choose --json` prints, but for the calls."""

    chosen: str | None
    verdict: Verdict
    """`promote` if one is chosen, `block` if every candidate is blocked, and otherwise `inconclusive`."""
    proven: bool
    claim: str
    by: str
    task_set: str
    baseline: Measured
    candidates: tuple[Candidate, ...]
    """The most wanted comes first."""
    notes: tuple[str, ...]


def if_known(figure: float | None, known: int, total: int) -> float | None:
    """A figure that rests on a part of the items could flatter a system, so it counts as unknown.

    >>> if_known(0.002, 99, 100), if_known(0.0, 40, 100)
    (0.002, None)
    """
    return figure if known >= _LEAST_KNOWN * total else None


def proof_share(candidates: int) -> float:
    """Return each candidate's part of the chance of a false proof (Bonferroni's correction)."""
    return 1 / candidates


def gated_in_order(candidates: Sequence[Candidate], by: str, gate: Callable[[Candidate], Candidate]) -> list[Candidate]:
    """Sort the candidates, and have `gate` give its verdict on as few of them as the choice needs.

    A promote without a proof does not end the search, unless the project gets no proofs at all.
    """
    ordered, has_ended = sorted(candidates, key=lambda candidate: _order(candidate, by)), False
    for place, candidate in enumerate(ordered):
        if not has_ended and candidate.verdict is None and _demerit(candidate, by) is not None:
            gated = ordered[place] = gate(candidate)
            gets_proofs = any(cell.tolerance is not None for cell in gated.cells)
            has_ended = gated.verdict == "promote" and (gated.proven or not gets_proofs)
    return ordered


def winner(ordered: Sequence[Candidate]) -> Candidate | None:
    """Return the first that is proven, or else the first that is promoted without a proof."""
    promoted = [candidate for candidate in ordered if candidate.verdict == "promote"]
    return min(promoted, key=lambda candidate: not candidate.proven, default=None)


def choice_of(ordered: Sequence[Candidate], by: str, baseline: Measured, task_set: str, notes: Sequence[str]) -> Choice:
    chosen, all_blocked = winner(ordered), all(candidate.verdict == "block" for candidate in ordered)
    return Choice(
        chosen=chosen.name if chosen else None,
        verdict="promote" if chosen else "block" if all_blocked else "inconclusive",
        proven=bool(chosen and chosen.proven),
        claim=_claim(chosen, ordered, by, baseline.name),
        by=by,
        task_set=task_set,
        baseline=baseline,
        candidates=tuple(ordered),
        notes=(*_on_unknown(ordered, by), *(_on_chosen(chosen, ordered, by, baseline) if chosen else ()), *notes),
    )


def _demerit(system: Measured, by: str) -> float | None:
    """Return the figure that the choice is by, signed so that less is better."""
    if by in (COST, LATENCY):
        return system.cost_per_task_usd if by == COST else system.p95_latency_ms
    return -system.score if isinstance(system, Candidate) and system.score is not None else None


def _order(candidate: Candidate, by: str) -> list[tuple[bool, float]]:
    """What is unknown comes last. A tie goes to the cheaper, and then to the one that was named first."""
    figures = (_demerit(candidate, measure) for measure in (by, COST))
    return [(figure is None, round(figure or 0, 12)) for figure in figures]


def _claim(chosen: Candidate | None, ordered: Sequence[Candidate], by: str, baseline: str) -> str:
    if chosen is None:
        if all(candidate.verdict == "block" for candidate in ordered):
            return "Every candidate is blocked."
        return f"No candidate could be chosen by {by} and shown to be no worse than {baseline}."
    best = {COST: "the cheapest", LATENCY: "the fastest"}.get(by, f"the best on {by}")
    unranked = len(_unranked(ordered, by))
    among = counted(len(ordered) - unranked, "candidate") + (" that could be ranked" if unranked else "")
    if chosen.proven:
        return f"Of {among}, {chosen.name} is {best} that is shown to be no worse than {baseline}."
    return f"No candidate is shown to be no worse than {baseline}. Of {among}, {chosen.name} is {best} that passes."


def _unranked(ordered: Sequence[Candidate], by: str) -> list[str]:
    return [candidate.name for candidate in ordered if candidate.verdict is None and _demerit(candidate, by) is None]


def _on_unknown(ordered: Sequence[Candidate], by: str) -> Iterator[str]:
    figure, fix = {
        COST: ("cost", " Give a model its `price`, have your own code return `cost_usd`, or choose with --by latency."),
        LATENCY: ("latency", " A recorded file gives it in the column `latency_ms`."),
    }.get(by, (f"score on {by}", ""))
    if names := _unranked(ordered, by):
        yield (
            f"{either(names, 'and')} cannot be chosen, as the {figure} is unknown for over {1 - _LEAST_KNOWN:.0%} of "
            f"the items.{fix} If calls have failed, run this again."
        )


def _on_chosen(chosen: Candidate, ordered: Sequence[Candidate], by: str, baseline: Measured) -> Iterator[str]:
    ahead = ordered[: ordered.index(chosen)]
    if names := [candidate.name for candidate in ahead if candidate.verdict != "block"]:
        yield f"Ahead of {chosen.name} by {by}, and neither proven nor blocked: {either(names, 'and')}."
    own, baselines = _demerit(chosen, by), _demerit(baseline, by)
    if own is not None and baselines is not None and round(own - baselines, 12) >= 0:
        yield f"{chosen.name} is no {'cheaper' if by == COST else 'faster'} than the baseline {baseline.name}."
