"""Says in plain words what a verdict has shown, and where the evidence ran out."""

from collections.abc import Sequence

from evalpipe.errors import either
from evalpipe.gate import allowance
from evalpipe.gate.decision import Cell, Decision, drop_in
from evalpipe.gate.reasons import as_drop, where
from evalpipe.wording import counted

_MOST_NAMED = 3
_FAULTS = {
    "check": "it fails a check",
    "budget": "it is over a budget",
    "contamination": "it has seen sealed items",
    "shadow": "it failed on live traffic",
}


def is_proven(decision: Decision, cells: Sequence[Cell]) -> bool:
    """Whether it is a promote in which every cell that gets a proof has one."""
    proofs = [cell.proven for cell in cells if cell.tolerance is not None]
    return decision.verdict == "promote" and bool(proofs) and all(proofs)


def claim(decision: Decision, cells: Sequence[Cell], against: str, for_more_pairs: str) -> str:
    """`cells` include the floor's, and `for_more_pairs` says what would lengthen a queue that has run out."""
    if decision.verdict == "block":
        first = decision.reasons[0]
        if first.kind != "regression":
            return f"Not fit to replace {against}: {_FAULTS[first.kind]}."
        return f"Worse than {against} on {first.dimension}{f' in {first.group}' if first.group else ''} (95%)."
    if decision.verdict == "inconclusive":
        return f"Not shown to be as good as {against}, nor to be worse."
    proved = [cell for cell in cells if cell.tolerance is not None]
    if not proved:
        found = f"No drop from {against} was found" if cells else "Checks and budgets hold"
        return f"{found}, which does not show that the candidate is as good."
    if unproven := [cell for cell in proved if not cell.proven]:
        limit = f"Not found to be worse than {against}, but {_still_possible(unproven)} (95%)."
        can_close = all(cell.drop_shown != 0 for cell in unproven)
        return " ".join(
            [limit, *([_to_close(unproven), for_more_pairs] if can_close else []), *allowance.in_words(proved)]
        )
    overall, groups = ([cell for cell in proved if (cell.scope == "overall") == flag] for flag in (True, False))
    limits = [f"{as_drop(cell.tolerance or 0)} overall" for cell in overall[:1]]
    count = len({cell.group for cell in groups})
    in_groups = f"any of {count:,} groups" if count > 1 else "one group"
    limits += [f"{as_drop(cell.tolerance or 0)} in {in_groups}" for cell in groups[:1]]
    return " ".join([f"No worse than {against} by {' or '.join(limits)} (95%).", *allowance.in_words(proved)])


def _still_possible(unproven: Sequence[Cell]) -> str:
    """Each group is named once, with the largest of its dimensions' bounds."""
    bounds: dict[str, float] = {}
    for cell in sorted(unproven, key=lambda cell: (cell.scope != "overall", -(cell.bound or 1))):
        bounds.setdefault(where(cell.scope, cell.group), cell.bound or 1)
    named = [f"{as_drop(bound, digits=2)} {place}" for place, bound in bounds.items()][:_MOST_NAMED]
    rest = [f"up to that in {counted(len(bounds) - len(named), 'more group')}"] if len(bounds) > len(named) else []
    lacking = "labels" if all(cell.drop_shown == 0 for cell in unproven) else "items"
    return f"there were too few {lacking} to rule out a drop of {either([*named, *rest])}"


def _to_close(unproven: Sequence[Cell]) -> str:
    """The group that would take the most traffic sets the figure."""
    if fallen := [cell for cell in unproven if cell.items and not cell.items_to_prove]:
        place = where(fallen[0].scope, fallen[0].group)
        fell = "fell" if drop_in(fallen[0]) >= (fallen[0].tolerance or 0) else "may have fallen"
        return f"{fallen[0].dimension} {fell} by more than the tolerance {place}, so more items may well block it."
    needs = [((cell.items_to_prove or 0) / (cell.weight or 1), cell) for cell in unproven]
    requests, cell = max(needs, key=lambda need: need[0])
    rounded = f"{float(f'{requests:.2g}'):,.0f}"
    pairs = counted(cell.items_to_prove or 0, "pair")
    traffic = "" if cell.scope == "overall" else f", which some {rounded} logged requests would hold"
    return f"A proof would take about {pairs} {where(cell.scope, cell.group)}{traffic}."
