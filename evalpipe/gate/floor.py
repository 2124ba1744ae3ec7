"""Compares the candidate with a pinned older system too, so that small drops cannot add up unseen.

Its cells join the baseline's in one test. Two tests would raise twice the false alarms.
"""

from collections.abc import Mapping
from dataclasses import replace

from evalpipe.config.rules import Policy
from evalpipe.gate.decision import Cell, Decision, Role
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.rule import decide, next_round, too_few_pairs


def decide_with_floor(
    evidence: Evidence, floor: str, pairs: Mapping[str, Pairs], policy: Policy
) -> tuple[Decision, list[Cell]]:
    """Return the decision on both comparisons, which holds the baseline's cells, and the floor's cells apart."""
    dimensions = _aliases(evidence, floor, pairs, policy)
    floor_pairs = {alias: pairs[name] for alias, name in dimensions.items()}
    # Each comparison needs its own minimum of pairs, which the other's must not make up.
    groups = Groups(evidence.items, evidence.slices)
    too_few = too_few_pairs(evidence, groups) or [
        replace(reason, message=f"Against the floor {floor}: {reason.message}")
        for reason in too_few_pairs(replace(evidence, pairs=floor_pairs), groups)
    ]
    both = replace(evidence, pairs={**evidence.pairs, **floor_pairs}, doubts=[*evidence.doubts, *too_few])
    decision = decide(both, policy)
    reasons = [
        replace(reason, dimension=dimensions.get(reason.dimension or "", reason.dimension))
        for reason in decision.reasons
    ]
    baseline_cells = [cell for cell in decision.cells if cell.dimension not in dimensions]
    floors = [
        replace(cell, dimension=dimensions[cell.dimension]) for cell in decision.cells if cell.dimension in dimensions
    ]
    return replace(decision, reasons=tuple(reasons), cells=tuple(baseline_cells)), floors


def next_round_with_floor(
    evidence: Evidence, floor: str, pairs: Mapping[str, Pairs], policy: Policy
) -> dict[Role, set[tuple[str, str]]]:
    """Return the dimensions and item ids that each comparison needs next. `pairs` is empty if there is no floor."""
    dimensions = _aliases(evidence, floor, pairs, policy)
    both = {**evidence.pairs, **{alias: pairs[name] for alias, name in dimensions.items()}}
    due: dict[Role, set[tuple[str, str]]] = {}
    for name, item_ids in next_round(replace(evidence, pairs=both), policy).items():
        subjects = due.setdefault("floor" if name in dimensions else "baseline", set())
        subjects.update((dimensions.get(name, name), item_id) for item_id in item_ids)
    return due


def _aliases(evidence: Evidence, floor: str, pairs: Mapping[str, Pairs], policy: Policy) -> dict[str, str]:
    """Return each dimension by the name that it has against the floor. An unqualified judge decides nothing there."""
    waiting = evidence.unqualified if policy.require_qualified_judge else {}
    return {f"{name}, against the floor {floor},": name for name in pairs if name not in waiting}
