"""The rules for cases. They may be too few for any test, so a drop that no test can confirm is still no promote."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from evalpipe.config.project import ANSWERED, NO_SECRET
from evalpipe.config.rules import Policy
from evalpipe.gate.case_changes import CaseChanges, ChangedCase, start_of
from evalpipe.gate.comparison import tidy
from evalpipe.gate.decision import Cell, Reason, drop_in
from evalpipe.gate.evidence import Evidence
from evalpipe.tasksets.item import Item
from evalpipe.wording import counted


def are_alone(items: Sequence[Item]) -> bool:
    return bool(items) and all(item.is_case for item in items)


def doubts(evidence: Evidence, cells: Sequence[Cell], policy: Policy) -> Iterator[Reason]:
    """Yield a reason for each dimension on which the cases fell by more than the tolerance, or lack a pair.

    Beside logs, the cases have the tolerance of a group, and one case alone is not enough: that is what a pin is for.
    """
    alone = are_alone(evidence.items)
    for cell in cells:
        if cell.scope != ("overall" if alone else "cases") or cell.status in ("regression", "within_noise", "missing"):
            continue
        if not (alone or cell.total):
            yield from _without_a_baseline(evidence, cell.dimension, policy.tolerance(overall=False))
        drop, tolerance = drop_in(cell) if cell.items else 0, policy.tolerance(overall=alone)
        # A gap that would be nothing among hundreds of items may be a fifth of the cases.
        unknown = (cell.total - cell.items) / cell.total if cell.total else 0
        if drop > tolerance and (alone or tidy(drop * cell.items) > 1):
            message = (
                f"{cell.dimension} fell by {drop:.2f} on the {counted(cell.items, 'case')}, which is over the "
                f"tolerance of {tolerance:g}, but they are too few to rule out chance. Mend those that broke, pin "
                "those that must hold, or add cases."
            )
            yield Reason("within_noise", cell.dimension, None, message)
        elif alone and unknown and tidy(drop * (1 - unknown) + _could_hide(evidence, cell)) > tolerance:
            message = (
                f"{cell.dimension} has no pair of scores for {cell.total - cell.items:,} of the "
                f"{counted(cell.total, 'case')}, which could hide a drop. A case may lack its reference, or be newer "
                "than a baseline that can no longer be called."
            )
            yield Reason("missing", cell.dimension, None, message)


def _without_a_baseline(evidence: Evidence, dimension: str, tolerance: float) -> Iterator[Reason]:
    """The logs hold no output for a case. A candidate that fails many of them must not pass for that."""
    is_case = np.array([item.is_case for item in evidence.items])
    scores = evidence.pairs[dimension].candidate[is_case].compressed()
    if (failed := int((scores == 0).sum())) > max(1, tolerance * len(scores)):
        message = (
            f"{dimension} is at its worst anchor on {failed:,} of {counted(len(scores), 'case')}, and the baseline has "
            "no output for them. Name a baseline that can be called, with --baseline."
        )
        yield Reason("missing", dimension, None, message)


def _could_hide(evidence: Evidence, cell: Cell) -> float:
    pairs = evidence.pairs[cell.dimension]
    return float(-pairs.changes_at_worst[~pairs.judged].sum() / cell.total)


def untested(evidence: Evidence) -> Iterator[Reason]:
    """With no rule of the user's own, a promote would say only that the system answers."""
    has_rules = evidence.pairs or any(check.name not in (ANSWERED, NO_SECRET) for check in evidence.checks)
    if are_alone(evidence.items) and not has_rules:
        message = "Nothing tests the answers. Add a rule to evalpipe.yaml, as in `rubric: {correct: {check: equals}}`."
        yield Reason("missing", None, None, message)


def changes(evidence: Evidence, digest: str | None) -> CaseChanges | None:
    if digest is None:
        return None
    by_dimension = {name: pairs.changes for name, pairs in evidence.pairs.items()}
    cases = [(place, item) for place, item in enumerate(evidence.items) if item.is_case]
    fixed, broke = [], []
    for place, item in cases:
        moves = np.array([moved[place] for moved in by_dimension.values()])
        if fell := tuple(compress(by_dimension, moves < 0)):
            broke.append(ChangedCase(item.item_id, item.request_id, start_of(item), fell, item.pinned))
        elif rose := tuple(compress(by_dimension, moves > 0)):
            fixed.append(ChangedCase(item.item_id, item.request_id, start_of(item), rose, item.pinned))
    return CaseChanges(digest, len(cases), are_alone(evidence.items), tuple(fixed), tuple(broke))


def notes(items: Sequence[Item]) -> Iterator[str]:
    if changed := sum(item.is_case and bool(item.replaced) for item in items):
        yield (
            f"Names or other personal values were replaced in {counted(changed, 'case')} before any system saw them. "
            "If the cases hold nothing personal, set `privacy: {enabled: false}`."
        )
