"""Says how far the bounds were widened for the failures that a judge may miss."""

from collections.abc import Sequence

from evalpipe.gate.decision import Cell


def in_words(cells: Sequence[Cell]) -> list[str]:
    """Return a sentence on the allowance if there is one, and another if more labels may bring a proof."""
    widened = [cell for cell in cells if cell.drop_shown is not None]
    if not widened:
        return []
    weakest = min(widened, key=lambda cell: cell.drop_shown or 0)
    said = [
        f"The bounds allow for the judge's misses: it may show only {weakest.drop_shown:.0%} of a drop in "
        f"{weakest.dimension.partition(',')[0]}."
    ]
    if any(not cell.proven and (cell.bound or 1) * (cell.drop_shown or 0) <= (cell.tolerance or 0) for cell in widened):
        said.append("More labels (`evalpipe labels export`) or a better judge would narrow them.")
    return said
