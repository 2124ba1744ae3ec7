"""What the interval charts show: the paired changes, and each judge beside the people."""

from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from evalpipe.gate.result import GateResult
from evalpipe.report.html import charts, findings
from evalpipe.report.html.findings import Finding

_MOST_FLAGGED = 5
_MOST_WITH_SUBSETS = 6


def forests(result: GateResult) -> list[list[Finding]]:
    """Each dimension overall, and the worst flagged or unproven cells. Costs have other units, and their own plot."""
    dimensions = list(findings.by_dimension(result))
    measured = [finding for finding in (*findings.of(result), *findings.of_floor(result)) if finding.cell.items]
    few = len(dimensions) <= _MOST_WITH_SUBSETS

    def is_always_shown(finding: Finding) -> bool:
        if finding.against == "floor":
            return few and finding.cell.scope == "overall"
        return finding.cell.group is None if few else finding.cell.scope == "overall"

    flagged = [finding for finding in measured if finding.flagged and not is_always_shown(finding)]
    flagged.sort(key=lambda finding: (finding.tone != "bad", -finding.cell.items * finding.loss**2))
    unproven = [finding for finding in measured if finding.passed_unproven and not is_always_shown(finding)]
    unproven.sort(key=lambda finding: -(finding.cell.bound or 0))
    rows = [*filter(is_always_shown, measured), *(flagged or unproven)[:_MOST_FLAGGED]]
    rows.sort(key=lambda finding: (dimensions.index(finding.cell.dimension), finding.against))
    return [plot for is_cost in (False, True) if (plot := [finding for finding in rows if finding.is_cost == is_cost])]


def forest(rows: Sequence[Finding]) -> Markup:
    return charts.intervals(
        [
            charts.Estimate(finding.cell.change, finding.cell.interval, finding.tone, _limits(finding))
            for finding in rows
        ]
    )


def kappas(measured: Sequence[Mapping[str, Any]], margin: float) -> Markup:
    rows = [
        charts.Estimate(
            dimension["judge_kappa"],
            dimension["judge_interval"],
            "doubt" if dimension["objection"] else "plain",
            {
                "limit": dimension["human_kappa"],
                "reach": None if dimension["human_kappa"] is None else dimension["human_kappa"] - margin,
            },
        )
        for dimension in measured
    ]
    return charts.intervals(rows, including=(0, 1))


def _limits(finding: Finding) -> dict[str, float | None]:
    cell = finding.cell
    if cell.bound is not None:
        return {"limit": -(cell.tolerance or 0), "bound": -cell.bound}
    sizes = {"limit": cell.delta, "reach": cell.detectable}
    return {name: size and (size if finding.is_cost else -size) for name, size in sizes.items()}
