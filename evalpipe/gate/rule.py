"""Reaches the verdict. It promotes only when no reason stands against it, and a block outranks any doubt."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from evalpipe.config.rules import Policy
from evalpipe.gate import applicability, cases, contamination, falls, gaps, notes, reasons
from evalpipe.gate.budgets import measure_budgets
from evalpipe.gate.cells import Cells
from evalpipe.gate.comparison import MIN_PAIRS, large_drop, too_much_missing
from evalpipe.gate.costs import in_costs, with_stakes
from evalpipe.gate.decision import Budget, Cell, Decision, Reason, Status, Verdict, most_telling
from evalpipe.gate.evidence import Evidence
from evalpipe.gate.groups import Groups
from evalpipe.stats.betting import full_length

_IN_THE_WAY = ("regression", "within_noise")
_BLOCKING = ("regression", "shadow")


def blocked_before_judging(evidence: Evidence, policy: Policy) -> bool:
    """Return whether checks or budgets already block, so that no judge need be paid."""
    return bool(_hard_failures(evidence, measure_budgets(evidence, policy)))


def next_round(evidence: Evidence, policy: Policy) -> dict[str, set[str]]:
    """By dimension, the ids of the items that the verdict needs next. There are none once it can be given."""
    return _cells(evidence, policy).next_round() if evidence.pairs else {}


def _cells(evidence: Evidence, policy: Policy) -> Cells:
    unqualified = evidence.unqualified if policy.require_qualified_judge else {}
    return Cells(evidence, {**evidence.pairs, **applicability.lost_items(evidence.pairs)}, policy, unqualified)


def decide(evidence: Evidence, policy: Policy) -> Decision:
    measured, budgets = _cells(evidence, policy), measure_budgets(evidence, policy)
    groups, tested, incomplete = measured.groups, measured.all, measured.incomplete
    unqualified = {name: evidence.unqualified[name] for name in measured.unqualified}
    lost = measured.pairs.keys() - evidence.pairs.keys()
    cells = [cell for cell in tested if cell.dimension not in lost]
    by_scores = [] if evidence.stakes is not None else list(_cannot_fall(cells))
    if evidence.stakes is not None:
        cells = with_stakes(cells, groups, evidence.pairs)
    ended = [group for group in measured.follow_ups if group.blocks or not len(group.next_items)]
    followed_up = [reason for group in ended for reason in group.reasons()]
    by_scores = [
        *(_drop(cell, evidence) for cell in most_telling(cells) if cell.status in _IN_THE_WAY),
        *followed_up,
        *(reason for fallen in evidence.falls for reason in (*falls.blocks(fallen), *falls.doubts(fallen))),
        *by_scores,
        *_gaps(measured),
        *cases.doubts(evidence, cells, policy),
    ]
    cells = _flagged(cells, followed_up)
    too_few = too_few_pairs(evidence, groups)
    would_decide = {
        name: _verdict([*too_few, *(reason for reason in by_scores if reason.dimension == name)], cells, name)
        for name in evidence.pairs
        if name in unqualified
    }

    hard_failures = _hard_failures(evidence, budgets)
    escapes = most_telling([cell for cell in tested if cell.dimension in lost and cell.status in _IN_THE_WAY])
    objections = [
        *hard_failures,
        *(applicability.no_longer_applies(cell, evidence.checked) for cell in escapes),
        *(reason for reason in by_scores if reason.dimension not in unqualified),
        *_missing_outputs(evidence, groups),
        *evidence.doubts,
        *cases.untested(evidence),
        *(Reason("missing", None, None, way) for way in evidence.ways_out if incomplete or too_few),
        *(reasons.missing_pairs(cell, weight, evidence.can_retry) for cell, weight in _worst_first(incomplete)),
        *too_few,
        *contamination.hollowed_strata(evidence.contaminated, evidence.items),
        *(reasons.unknown_budget(budget) for budget in budgets if budget.status == "unknown"),
        *(reasons.unqualified_judge(name, why, would_decide.get(name)) for name, why in unqualified.items()),
        *([reasons.blocked_in_shadow(evidence.shadow_block)] if evidence.shadow_block else ()),
    ]
    blocks = [reason for reason in objections if reason in hard_failures or reason.kind in _BLOCKING]
    doubts = [reason for reason in dict.fromkeys(objections) if reason not in blocks]
    if not blocks + doubts:
        doubts = list(_unfinished(measured))[:1]
    if not blocks + doubts:
        doubts = [reason for fallen in evidence.falls for reason in falls.unsettled(fallen)]
    remarks = [*notes.on_outputs(evidence, bool(hard_failures)), *notes.on_cells(cells)]
    remarks += contamination.named(evidence.contaminated)
    remarks += [
        f"The judge is not qualified for {name}; its scores count because require_qualified_judge is off."
        for name in evidence.unqualified
        if name not in unqualified
    ]
    return Decision(
        verdict="block" if blocks else "inconclusive" if doubts else "promote",
        reasons=(*blocks, *doubts),
        cells=tuple(map(in_costs, cells)),
        budgets=budgets,
        would_decide=would_decide,
        notes=tuple(remarks),
        falls=tuple(
            fallen for fallen in evidence.falls if fallen.items or fallen.rose or fallen.unjudged or fallen.escaped
        ),
    )


def _flagged(cells: Sequence[Cell], followed_up: Sequence[Reason]) -> list[Cell]:
    """Give a small group's cell the status that following it up has come to."""
    statuses: dict[tuple[str | None, str | None], Status] = {
        (reason.dimension, reason.group): "regression" if reason.kind == "regression" else "within_noise"
        for reason in followed_up
    }
    return [replace(cell, status=statuses.get((cell.dimension, cell.group), cell.status)) for cell in cells]


def _verdict(objections: Sequence[Reason], cells: Sequence[Cell], dimension: str) -> Verdict:
    """Return what one dimension would decide by itself."""
    if any(reason.kind == "regression" for reason in objections):
        return "block"
    is_missing = any(cell.status == "missing" for cell in cells if cell.dimension == dimension)
    return "inconclusive" if objections or is_missing else "promote"


def _drop(cell: Cell, evidence: Evidence) -> Reason:
    if cell.status == "regression":
        return reasons.regression(cell)
    needs_proof = cell.tolerance is not None and (cell.delta or cell.total >= full_length(cell.tolerance))
    return reasons.not_shown(cell, evidence.for_more_pairs) if needs_proof else reasons.within_noise(cell)


def _unfinished(measured: Cells) -> Iterator[Reason]:
    """A verdict that was worked out without making the calls must not pass a cell that still wants pairs."""
    yield from (reasons.unfinished(cell) for cell in measured.all if cell.status == "stopped")
    yield from (group.unfinished for group in measured.follow_ups if len(group.next_items))


def _cannot_fall(cells: Sequence[Cell]) -> Iterator[Reason]:
    """Yield a reason where both systems score so near zero that even a fall to zero would go unseen."""
    for cell in cells:
        if cell.scope == "overall" and cell.baseline is not None and cell.candidate is not None:
            visible = min(cell.detectable or 1, large_drop(overall=True))
            if max(cell.baseline, cell.candidate) < visible and cell.status not in _IN_THE_WAY:
                yield reasons.cannot_fall(cell)


def _gaps(measured: Cells) -> Iterator[Reason]:
    """Yield a reason for each dimension whose gaps could hide a drop, unless it stands in the way already."""
    evidence, cells, incomplete = measured.evidence, measured.all, measured.incomplete
    flagged = {cell.dimension for cell in cells if cell.status in _IN_THE_WAY}
    flagged |= {cell.dimension for cell in incomplete}
    with_gaps = {
        name: pairs
        for name, pairs in evidence.pairs.items()
        if name not in flagged and gaps.candidate_gaps(pairs).any()
    }
    if not with_gaps:
        return
    filled = {**measured.pairs, **{name: gaps.at_worst(pairs) for name, pairs in with_gaps.items()}}
    at_worst = Cells(evidence, filled, measured.policy).all
    as_judged = dict(zip(at_worst, cells, strict=True))
    for cell in most_telling(at_worst):
        if cell.status in _IN_THE_WAY and cell.dimension in with_gaps:
            del with_gaps[cell.dimension]
            yield gaps.could_hide_drop(cell, as_judged[cell])
    yield from gaps.one_sided(with_gaps)


def _hard_failures(evidence: Evidence, budgets: Sequence[Budget]) -> list[Reason]:
    failures = [reasons.failed_check(check) for check in evidence.checks if check.blocks]
    # A system's own failure blocks whichever checks were run; a check that blocks tells it in more detail.
    failed = sum(
        any(output and not output.answered for output in outputs) for outputs in zip(*evidence.repeats, strict=True)
    )
    if failed > evidence.excused_failures and not failures:
        failures.append(reasons.unanswered(failed, len(evidence.outputs)))
    passing = sum(bool(output and output.will_be_rerun) for repeat in evidence.repeats for output in repeat)
    if failures and passing:
        failures[0] = reasons.with_passing_faults(failures[0], passing)
    failures += contamination.broken_seal(evidence.contaminated)
    return failures + [reasons.over_budget(budget) for budget in budgets if budget.status == "over"]


def too_few_pairs(evidence: Evidence, groups: Groups) -> list[Reason]:
    """An item counts once, however many dimensions it was judged on, and only if it stands for traffic."""
    if not evidence.pairs:
        return []
    judged = groups.table(pairs.judged for pairs in evidence.pairs.values())
    count = int(judged[groups.traffic > 0].any(axis=1).sum())
    least = 1 if cases.are_alone(evidence.items) else MIN_PAIRS
    return [reasons.too_few_pairs(count, least)] if count < least else []


def _missing_outputs(evidence: Evidence, groups: Groups) -> list[Reason]:
    present = groups.table([evidence.has_outputs])
    if not present[groups.traffic > 0].any():
        return [reasons.no_outputs()]
    if present.all():
        return []
    coverage = groups.coverage(present, np.ones_like(present))
    missing, total, weight = (coverage.total - coverage.present)[:, 0], coverage.total[:, 0], coverage.missing_weight
    rows = [
        row
        for row in np.argsort(-missing * weight[:, 0], kind="stable").tolist()
        if too_much_missing(groups.groups[row], coverage, (row, 0))
    ]
    # Where checks decide alone, there are no scores in which the gaps could be put at the worst anchor.
    if not rows and not evidence.pairs and gaps.is_one_sided(int(missing[0]), 0):
        rows = [0]
    return [
        reasons.missing_outputs(groups.groups[row], int(missing[row]), int(total[row]), weight[row, 0]) for row in rows
    ]


def _worst_first(incomplete: Mapping[Cell, float]) -> list[tuple[Cell, float]]:
    """The cell in which the gaps are concentrated comes before those that merely contain it."""
    return sorted(incomplete.items(), key=lambda gap: (gap[0].items - gap[0].total) * gap[1])
