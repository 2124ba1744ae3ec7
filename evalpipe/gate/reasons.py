"""Words the reasons for a verdict as sentences that an engineer can act on."""

import math

from evalpipe.checks.summary import CheckSummary
from evalpipe.gate import allowance
from evalpipe.gate.costs import in_costs
from evalpipe.gate.decision import Budget, Cell, Reason, Scope, Verdict, drop_in
from evalpipe.gate.groups import Group
from evalpipe.wording import PER, amount, counted

_BUDGETS = {
    "p95_latency_ms": ("p95 latency", "{:,.6g} ms", "latency_ms"),
    "cost_per_task_usd": ("Cost per task", "${:.4g}", "cost_usd, or set the model's price"),
}
_RETRY = "Run again to retry them, or add the rows to a recorded file."
_WOULD = {"promote": "promote", "block": "block", "inconclusive": "be inconclusive"}


def where(scope: Scope, group: str | None) -> str:
    if scope == "overall":
        return "overall"
    if scope == "cases":
        return "in the cases"
    return f"in the {scope} subset" if group is None else f"in {group}"


def failed_check(check: CheckSummary) -> Reason:
    allowed = f", more than the {check.max_rate * 100:g}% allowed" if check.max_rate else ""
    example = f" For example: {check.examples[0]}" if check.examples else ""
    message = f"The check {check.name} failed on {check.failed:,} of {counted(check.checked, 'output')}{allowed}."
    return Reason("check", None, None, message + example)


def unanswered(failed: int, outputs: int) -> Reason:
    message = f"The candidate gave an error or an empty output for {failed:,} of {counted(outputs, 'item')}."
    return Reason("check", None, None, message)


def with_passing_faults(reason: Reason, calls: int) -> Reason:
    advice = f"{counted(calls, 'call')} met a passing fault, and running again may clear that."
    return Reason(reason.kind, None, None, f"{reason.message.removesuffix('.')}. {advice}")


def blocked_in_shadow(decision_id: str) -> Reason:
    message = f"Shadow evaluation has blocked this very system. `evalpipe report {decision_id}` shows what failed."
    return Reason("shadow", None, None, message)


def over_budget(budget: Budget) -> Reason:
    subject, unit, _ = _BUDGETS[budget.name]
    message = f"{subject} is {unit.format(budget.measured)}, over the budget of {unit.format(budget.limit)}."
    return Reason("budget", None, None, message)


def unknown_budget(budget: Budget) -> Reason:
    subject, unit, source = _BUDGETS[budget.name]
    message = (
        f"{subject} cannot be held to its budget of {unit.format(budget.limit)}: it is unknown for "
        f"{budget.total - budget.known:,} of {counted(budget.total, 'item')}. Have every output report {source}."
    )
    return Reason("missing", None, None, message)


def regression(cell: Cell) -> Reason:
    tolerated = f" and more than the {_delta(cell)} tolerated" if cell.delta else ""
    return Reason("regression", cell.dimension, cell.group, f"{fall(cell)}, which is beyond noise{tolerated}.")


def as_drop(drop: float, digits: int = 3) -> str:
    """Write a tolerance or a bound. It is rounded up, so that it claims no more than was shown.

    >>> as_drop(0.2), as_drop(0.075), as_drop(0.2012, digits=2)
    ('0.20', '0.075', '0.21')
    """
    rounded = math.ceil(round(drop * 10**digits, 6)) / 10**digits
    return f"{rounded:.3f}".removesuffix("0")


def not_shown(cell: Cell, for_more_pairs: str) -> Reason:
    """Word the reason for a cell that needs a proof, and whose queue has ended without one."""
    message = (
        f"{cell.dimension} is not shown to be within {as_drop(cell.tolerance or 0)} "
        f"{where(cell.scope, cell.group)}: it changed by {cell.change or 0:+z.3f}, but "
        f"{counted(cell.items, 'pair')} cannot rule out a drop of {as_drop(cell.bound or 1)}."
    )
    if cell.items_to_prove is None and cell.drop_shown is not None:
        advice = "More pairs are unlikely to help."
    elif cell.items_to_prove is None:
        advice = "That change is itself past the tolerance, though it could be noise."
    else:
        advice = f"A proof would take about {counted(cell.items_to_prove, 'pair')} in all. {for_more_pairs}"
    return Reason("within_noise", cell.dimension, cell.group, " ".join([message, advice, *allowance.in_words([cell])]))


def unfinished(cell: Cell) -> Reason:
    message = f"{cell.dimension} needs more pairs {where(cell.scope, cell.group)}. Run the gate to judge them."
    return Reason("missing", cell.dimension, cell.group, message)


def within_noise(cell: Cell) -> Reason:
    size = "too much to pass" if cell.delta is None else f"more than the {_delta(cell)} tolerated"
    if cell.items_to_settle is None:
        advice = (
            "The drop comes from one much-repeated input or from a few sessions, so more of their items would not "
            "settle it: read those outputs."
        )
    else:
        advice = f"About {counted(cell.items_to_settle, 'pair')} there would settle it."
    return Reason("within_noise", cell.dimension, cell.group, f"{fall(cell)}: {size}, but it could be noise. {advice}")


def _delta(cell: Cell) -> str:
    return f"{cell.delta:g}" if cell.stake is None else amount(in_costs(cell).delta or 0)


def fall(cell: Cell) -> str:
    if cell.stake is not None:
        costs = in_costs(cell)
        return (
            f"{cell.dimension} rose from {amount(costs.baseline or 0)} to {amount(costs.candidate or 0)} {PER} "
            f"{where(cell.scope, cell.group)} ({counted(cell.items, 'pair')})"
        )
    digits = 2 if drop_in(cell) >= 0.02 else 4
    return (
        f"{cell.dimension} fell from {cell.baseline:.{digits}f} to {cell.candidate:.{digits}f} "
        f"{where(cell.scope, cell.group)} ({counted(cell.items, 'pair')})"
    )


def missing_pairs(cell: Cell, missing_weight: float, can_retry: bool) -> Reason:
    message = (
        f"{cell.dimension} is missing {cell.total - cell.items:,} of {counted(cell.total, 'pair')} "
        f"{where(cell.scope, cell.group)} ({missing_weight:.0%} by weight)."
    )
    return Reason("missing", cell.dimension, cell.group, f"{message} {_RETRY}" if can_retry else message)


def cannot_fall(cell: Cell) -> Reason:
    message = (
        f"{cell.dimension} scores {cell.baseline:.2f} for the baseline and {cell.candidate:.2f} for the candidate, so "
        "it cannot fall and shows nothing. Read some outputs in `evalpipe report`: both systems may be broken here, as "
        "when a tool needs a value that a pseudonym has replaced, or the anchors may be written best first."
    )
    return Reason("missing", cell.dimension, None, message)


def missing_outputs(group: Group, missing: int, total: int, missing_weight: float) -> Reason:
    message = (
        f"The candidate has no output for {missing:,} of {counted(total, 'item')} {where(group.scope, group.name)} "
        f"({missing_weight:.0%} by weight). {_RETRY}"
    )
    return Reason("missing", None, group.name, message)


def no_outputs() -> Reason:
    return Reason("missing", None, None, f"The candidate has no output for any item that stands for traffic. {_RETRY}")


def too_few_pairs(pairs: int, needed: int) -> Reason:
    message = f"Both systems were judged on only {counted(pairs, 'item')}, and promoting takes at least {needed}."
    return Reason("missing", None, None, message)


def unqualified_judge(dimension: str, why: str, would_decide: Verdict | None) -> Reason:
    would = f" Its scores would {_WOULD[would_decide]}." if would_decide else ""
    return Reason("unqualified_judge", dimension, None, f"The judge is not qualified for {dimension}.{would} {why}")
