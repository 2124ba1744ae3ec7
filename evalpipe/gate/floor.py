"""Compares the candidate with a pinned older system too, so that small drops cannot add up unseen.

Its cells join the baseline's in one test. Two tests would raise twice the false alarms.
"""

from collections.abc import Mapping
from dataclasses import replace

from evalpipe.config.rules import Policy
from evalpipe.gate.decision import Cell, Decision
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.rule import decide, too_few_pairs


def decide_with_floor(
    evidence: Evidence, floor: str, pairs: Mapping[str, Pairs], policy: Policy
) -> tuple[Decision, list[Cell]]:
    """Return the decision on both comparisons, which holds the baseline's cells, and the floor's cells apart."""
    # An unqualified judge decides nothing, against the floor either.
    waiting = evidence.unqualified if policy.require_qualified_judge else {}
    dimensions = {f"{name}, against the floor {floor},": name for name in pairs if name not in waiting}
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
