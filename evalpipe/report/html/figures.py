"""What the interval charts show: the paired changes, and each judge beside the people."""

from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from evalpipe.judging.qualification import MARGIN as MARGIN
from evalpipe.report.html import charts, findings
from evalpipe.report.html.findings import Answer, Finding

_MOST_FLAGGED = 8
_MOST_WITH_SUBSETS = 6


def forests(answer: Answer) -> list[list[Finding]]:
    """Each dimension overall, and the worst flagged cells. Costs are in other units, and get a plot of their own."""
    everything = [one for one in (*findings.of(answer), *findings.of_floor(answer)) if one.cell["items"]]
    dimensions = list(findings.by_dimension(answer))
    flagged = sorted((one for one in everything if one.flagged), key=lambda one: -one.cell["items"] * one.loss**2)
    worst = {id(one) for one in flagged[:_MOST_FLAGGED]}
    few = len(dimensions) <= _MOST_WITH_SUBSETS
    rows = [
        one
        for one in everything
        if id(one) in worst
        or (one.cell["scope"] == "overall" and (few or one.against == "baseline"))
        or (few and one.cell["group"] is None and one.against == "baseline")
    ]
    troubled = {one.cell["dimension"] for one in flagged}
    rows.sort(key=lambda one: (one.cell["dimension"] not in troubled, dimensions.index(one.cell["dimension"])))
    return [own for is_cost in (False, True) if (own := [one for one in rows if one.is_cost == is_cost])]


def forest(rows: Sequence[Finding]) -> Markup:
    return charts.intervals(
        [charts.Estimate(one.cell["change"], one.cell["interval"], one.tone, _limits(one)) for one in rows]
    )


def kappas(measured: Sequence[Mapping[str, Any]]) -> Markup:
    rows = [
        charts.Estimate(
            one["judge_kappa"],
            one["judge_interval"],
            "doubt" if one["objection"] else "plain",
            {"limit": one["human_kappa"], "reach": None if one["human_kappa"] is None else one["human_kappa"] - MARGIN},
        )
        for one in measured
    ]
    return charts.intervals(rows, including=(0, 1))


def _limits(finding: Finding) -> dict[str, float | None]:
    sizes = {"limit": finding.cell["delta"], "reach": finding.cell["detectable"]}
    return {name: size and (size if finding.is_cost else -size) for name, size in sizes.items()}
