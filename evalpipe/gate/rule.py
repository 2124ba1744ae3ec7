"""The verdict. It promotes only when no reason stands against it, and a block outranks any doubt."""

from collections.abc import Mapping, Sequence

import numpy as np

from evalpipe.config.rules import Policy
from evalpipe.gate import contamination, notes, reasons
from evalpipe.gate.budgets import measure_budgets
from evalpipe.gate.cells import most_telling, too_much_missing
from evalpipe.gate.comparison import MIN_PAIRS
from evalpipe.gate.costs import in_costs, with_stakes
from evalpipe.gate.decision import Budget, Cell, Decision, Reason, Verdict
from evalpipe.gate.evidence import Evidence
from evalpipe.gate.groups import Groups
from evalpipe.gate.second_draw import judge_both_draws


def blocked_before_judging(evidence: Evidence, policy: Policy) -> bool:
    """Whether checks or budgets already block, so that no judge need be paid."""
    return bool(_hard_failures(evidence, measure_budgets(evidence, policy)))


def decide(evidence: Evidence, policy: Policy) -> Decision:
    groups = Groups(evidence.items, evidence.slices, evidence.stakes)
    budgets = measure_budgets(evidence, policy)
    unqualified = evidence.unqualified if policy.require_qualified_judge else {}
    cells, incomplete = judge_both_draws(groups, evidence.pairs, policy, unqualified, evidence.alarm_share)
    if evidence.stakes is not None:
        cells = with_stakes(cells, groups, evidence.pairs)
    deciding = most_telling([cell for cell in cells if cell.qualified])
    too_few = too_few_pairs(evidence, groups)
    would_decide = {name: _would_decide(name, cells, bool(too_few)) for name in evidence.pairs if name in unqualified}

    hard_failures = _hard_failures(evidence, budgets)
    blocks = hard_failures + [reasons.regression(cell) for cell in deciding if cell.status == "regression"]
    doubts = [
        *(reasons.within_noise(cell) for cell in deciding if cell.status == "within_noise"),
        *_missing_outputs(evidence, groups),
        *evidence.doubts,
        *(Reason("missing", None, None, way) for way in evidence.ways_out if incomplete or too_few),
        *(reasons.missing_pairs(cell, weight, evidence.can_retry) for cell, weight in _worst_first(incomplete)),
        *too_few,
        *contamination.hollowed_strata(evidence.contaminated, evidence.items),
        *(reasons.unknown_budget(budget) for budget in budgets if budget.status == "unknown"),
        *(reasons.unqualified_judge(name, why, would_decide.get(name)) for name, why in unqualified.items()),
    ]
    remarks = [*notes.on_outputs(evidence, bool(hard_failures)), *notes.on_cells(cells)]
    remarks += contamination.named(evidence.contaminated)
    remarks += [
        f"The judge is not qualified for {name}; its scores count because require_qualified_judge is off."
        for name in evidence.unqualified
        if name not in unqualified
    ]
    verdict = _verdict(bool(blocks), bool(doubts))
    return Decision(verdict, (*blocks, *doubts), tuple(map(in_costs, cells)), budgets, would_decide, tuple(remarks))


def _verdict(blocked: bool, doubted: bool) -> Verdict:
    return "block" if blocked else "inconclusive" if doubted else "promote"


def _would_decide(dimension: str, cells: Sequence[Cell], too_few: bool) -> Verdict:
    statuses = {cell.status for cell in cells if cell.dimension == dimension}
    return _verdict("regression" in statuses, too_few or bool(statuses & {"within_noise", "missing"}))


def _hard_failures(evidence: Evidence, budgets: Sequence[Budget]) -> list[Reason]:
    found = [reasons.failed_check(check) for check in evidence.checks if check.blocks]
    # A system's own failure blocks whichever checks were run; a check that blocks tells it in more detail.
    failed = sum(any(one and not one.answered for one in own) for own in zip(*evidence.repeats, strict=True))
    if failed > evidence.excused_failures and not found:
        found.append(reasons.unanswered(failed, len(evidence.outputs)))
    found += contamination.broken_seal(evidence.contaminated)
    return found + [reasons.over_budget(budget) for budget in budgets if budget.status == "over"]


def too_few_pairs(evidence: Evidence, groups: Groups) -> list[Reason]:
    """An item counts once, however many dimensions it was judged on, and only if it stands for traffic."""
    if not evidence.pairs:
        return []
    judged = groups.table(pairs.judged for pairs in evidence.pairs.values())
    count = int(judged[groups.traffic > 0].any(axis=1).sum())
    return [reasons.too_few_pairs(count, MIN_PAIRS)] if count < MIN_PAIRS else []


def _missing_outputs(evidence: Evidence, groups: Groups) -> list[Reason]:
    present = groups.table([evidence.has_outputs])
    if not present[groups.traffic > 0].any():
        return [reasons.no_outputs()]
    if present.all():
        return []
    coverage = groups.coverage(present, np.ones_like(present))
    missing, total, weight = (coverage.total - coverage.present)[:, 0], coverage.total[:, 0], coverage.missing_weight
    return [
        reasons.missing_outputs(groups.groups[row], int(missing[row]), int(total[row]), weight[row, 0])
        for row in np.argsort(-missing * weight[:, 0], kind="stable")
        if too_much_missing(groups.groups[row], coverage, (row, 0))
    ]


def _worst_first(incomplete: Mapping[Cell, float]) -> list[tuple[Cell, float]]:
    """The cell in which the gaps are concentrated comes before those that merely contain it."""
    return sorted(incomplete.items(), key=lambda gap: (gap[0].items - gap[0].total) * gap[1])
