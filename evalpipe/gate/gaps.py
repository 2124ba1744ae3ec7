"""The candidate's missing scores are not taken to be random: a filter or a crash picks the worst outputs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from evalpipe.gate.decision import Cell, Reason
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.reasons import where
from evalpipe.stats.segments import Flags
from evalpipe.stats.sign_test import chance_of_lead
from evalpipe.wording import counted

# Seven gaps on the candidate's side and none on the baseline's reach this, and so do ten against one.
_ONE_SIDED = 0.01
_RETRY = (
    "Run again to retry them. If they stay missing, `evalpipe report` lists them under Missing, with the cause: a "
    "content filter tends to refuse the worst outputs."
)


def candidate_gaps(pairs: Pairs) -> Flags:
    """Flag the items where the baseline has a score, and the candidate's was asked for and is missing."""
    return pairs.asked & ~np.ma.getmaskarray(pairs.baseline) & np.ma.getmaskarray(pairs.candidate)


def at_worst(pairs: Pairs) -> Pairs:
    """Return the pairs with each of the candidate's gaps at the worst anchor."""
    mask = np.ma.getmaskarray(pairs.candidate) & ~candidate_gaps(pairs)
    return replace(pairs, candidate=np.ma.MaskedArray(pairs.candidate.filled(0), mask=mask))


def could_hide_drop(cell: Cell, as_judged: Cell) -> Reason:
    """Word the reason for a cell that stands in the way only once its gaps are put at the worst anchor."""
    gaps = cell.items - as_judged.items
    # The gaps of other cells move the threshold too, so this one may have none of its own.
    lacking = counted(gaps, "item") if gaps else "some items"
    message = (
        f"{cell.dimension} lacks the candidate's score for {lacking}, and with those at the worst anchor it would "
        f"fall too far {where(cell.scope, cell.group)}. {_RETRY}"
    )
    return Reason("missing", cell.dimension, cell.group, message)


def one_sided(pairs: Mapping[str, Pairs]) -> Iterator[Reason]:
    for dimension, both in pairs.items():
        of_candidate = int(candidate_gaps(both).sum())
        of_baseline = int(candidate_gaps(replace(both, baseline=both.candidate, candidate=both.baseline)).sum())
        if is_one_sided(of_candidate, of_baseline):
            message = (
                f"{dimension} lacks a score for the candidate alone on {counted(of_candidate, 'item')}, and for the "
                f"baseline alone on {of_baseline:,}, which is not chance. {_RETRY}"
            )
            yield Reason("missing", dimension, None, message)


def is_one_sided(of_candidate: int, of_baseline: int) -> bool:
    """
    >>> is_one_sided(6, 0), is_one_sided(7, 0), is_one_sided(10, 5)
    (False, True, False)
    """
    return chance_of_lead(of_candidate, of_baseline) <= _ONE_SIDED
