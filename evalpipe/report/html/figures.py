"""What the interval charts show: the paired changes, and each judge beside the people."""

from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from evalpipe.report.html import charts, findings
from evalpipe.report.html.findings import Answer, Finding

_MOST_FLAGGED = 5
_MOST_WITH_SUBSETS = 6


def forests(answer: Answer) -> list[list[Finding]]:
    """Each dimension overall, and the worst flagged cells. Costs are in other units, and get a plot of their own."""
    dimensions = list(findings.by_dimension(answer))
    measured = [one for one in (*findings.of(answer), *findings.of_floor(answer)) if one.cell["items"]]
    few = len(dimensions) <= _MOST_WITH_SUBSETS

    def is_always_shown(one: Finding) -> bool:
        if one.against == "floor":
            return few and one.cell["scope"] == "overall"
        return one.cell["group"] is None if few else one.cell["scope"] == "overall"

    flagged = [one for one in measured if one.flagged and not is_always_shown(one)]
    flagged.sort(key=lambda one: (one.tone != "bad", -one.cell["items"] * one.loss**2))
    rows = [*filter(is_always_shown, measured), *flagged[:_MOST_FLAGGED]]
    rows.sort(key=lambda one: (dimensions.index(one.cell["dimension"]), one.against))
    return [own for is_cost in (False, True) if (own := [one for one in rows if one.is_cost == is_cost])]


def forest(rows: Sequence[Finding]) -> Markup:
    return charts.intervals(
        [charts.Estimate(one.cell["change"], one.cell["interval"], one.tone, _limits(one)) for one in rows]
    )


def kappas(measured: Sequence[Mapping[str, Any]], margin: float) -> Markup:
    rows = [
        charts.Estimate(
            one["judge_kappa"],
            one["judge_interval"],
            "doubt" if one["objection"] else "plain",
            {"limit": one["human_kappa"], "reach": None if one["human_kappa"] is None else one["human_kappa"] - margin},
        )
        for one in measured
    ]
    return charts.intervals(rows, including=(0, 1))


def _limits(finding: Finding) -> dict[str, float | None]:
    sizes = {"limit": finding.cell["delta"], "reach": finding.cell["detectable"]}
    return {name: size and (size if finding.is_cost else -size) for name, size in sizes.items()}
