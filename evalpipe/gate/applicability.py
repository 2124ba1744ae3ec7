"""A candidate cannot leave a dimension by failing to return the context that the dimension's `when` asks for.

Nor by giving the dimension's check nothing to decide, as by calling no tool.

Whether the dimension applies is tested as a pass/fail score beside the others. A retriever that merely differs gains
about as many items as it loses, and the items that it gains can never make up for a drop in the dimension itself.
"""

from collections.abc import Container, Mapping
from dataclasses import replace

from evalpipe.gate.decision import Cell, Reason
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.reasons import where
from evalpipe.wording import counted

_SUFFIX = " applies"


def applies_columns(pairs: Mapping[str, Pairs]) -> dict[str, Pairs]:
    """Return a further column for each dimension that applies to other items for the two systems."""
    return {name + _SUFFIX: replace(both.applies, needs_proof=False) for name, both in pairs.items() if both.applies}


def lost_items(pairs: Mapping[str, Pairs]) -> dict[str, Pairs]:
    """Return those of the columns in which the candidate has lost an item."""
    return {name: applies for name, applies in applies_columns(pairs).items() if (applies.changes < 0).any()}


def no_longer_applies(cell: Cell, checked: Container[str]) -> Reason:
    """Word the reason for a cell of such a column that stands in the way."""
    dimension, blocks = cell.dimension.removesuffix(_SUFFIX), cell.status == "regression"
    cause = (
        "the candidate's own context does not meet its `when`. Mend the retrieval; or, if that is intended, reword the "
        "condition."
    )
    if dimension.partition(",")[0] in checked:
        cause = "the candidate's outputs give its check nothing to decide, as when they lack a tool call or text."
    message = (
        f"{dimension} applied to {cell.baseline:.0%} of {counted(cell.items, 'item')} {where(cell.scope, cell.group)} "
        f"and now to {cell.candidate:.0%}, which {'is beyond' if blocks else 'could be'} noise: {cause}"
    )
    return Reason("regression" if blocks else "within_noise", dimension, cell.group, message)
