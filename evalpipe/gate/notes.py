"""Writes the notes on what a verdict does not cover. None of them changes the verdict."""

from collections.abc import Iterator, Sequence

from evalpipe.errors import either
from evalpipe.gate.comparison import MIN_PAIRS, large_drop
from evalpipe.gate.decision import Cell, drop_in, most_telling
from evalpipe.gate.evidence import Evidence
from evalpipe.gate.groups import MIN_GROUP_PAIRS
from evalpipe.gate.reasons import failed_check, fall
from evalpipe.stats.detection import POWER
from evalpipe.wording import counted


def on_outputs(evidence: Evidence, blocked: bool) -> Iterator[str]:
    answered = int(evidence.has_outputs.sum())
    if not evidence.pairs and blocked:
        yield "Nothing was judged: checks and budgets come first."
    elif not evidence.pairs:
        yield "There is no rubric: checks and budgets decide alone, and quality was not compared."
        if answered:
            weak = "The evidence is weak. " if answered < MIN_PAIRS else ""
            yield (
                f"{weak}With {counted(answered, 'output')}, a fault must hit {1 - (1 - POWER) ** (1 / answered):.1%} "
                "of items for the checks to see it four times in five."
            )
    if answered < len(evidence.outputs):
        what = "every repeat" if evidence.later_repeats else "an output"
        yield f"The candidate has {what} for {answered:,} of {counted(len(evidence.outputs), 'item')}."
    for check in evidence.checks:
        if check.warn and not check.passed:
            yield f"Warning only: {failed_check(check).message}"
        elif not check.checked:
            yield f"The check {check.name} applied to no output."
    if evidence.release and not any(item.subset == "sealed" for item in evidence.items):
        yield "The task set has no sealed items, so this release was judged on open items alone."


def on_cells(cells: Sequence[Cell]) -> Iterator[str]:
    for cell in (cell for cell in cells if cell.scope == "overall"):
        if not cell.total:
            yield f"{cell.dimension} applies to no item that stands for traffic."
        elif cell.items < cell.total:
            yield f"{cell.dimension} was judged on {cell.items:,} of {counted(cell.total, 'pair')}."
        elif cell.items < MIN_PAIRS:
            yield f"{cell.dimension} rests on only {counted(cell.items, 'pair')}."

    small = [cell for cell in cells if cell.p_value is None and cell.total and cell.scope != "overall"]
    if small:
        groups = counted(len({(cell.scope, cell.group) for cell in small}), "group")
        dimensions = either(dict.fromkeys(cell.dimension for cell in small), last="and")
        yield f"With under {MIN_GROUP_PAIRS} items, {groups} could not be gated on {dimensions}."

    passed_over = [cell for cell in cells if cell.status in ("ok", "not_gated", "stopped") and cell.qualified]
    large = [cell for cell in passed_over if drop_in(cell) >= large_drop(cell.scope == "overall")]
    if large:
        cell = most_telling(large)[0]
        why = "too few to gate" if cell.p_value is None else "within noise" if cell.delta is None else "tolerated"
        why = "unsettled" if cell.status == "stopped" else why
        yield f"Worth a look, though {why}: {fall(cell)}."
