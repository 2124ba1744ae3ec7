"""A decision's cells and reasons, arranged for reading, each with the way to its items."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalpipe.gate.decision import Cell, Reason
from evalpipe.gate.result import GateResult
from evalpipe.report.answer import lacks_proof
from evalpipe.report.cells import bound_in_words, group_name, passed_unproven
from evalpipe.wording import amount

_MOST_STRATA = 24
_HEAVIEST = 6
_URGENCY = ("bad", "doubt", "plain")
_SUBSETS = ("sealed", "adversarial", "cases")
_FULL_SHADE = 0.3
_STATUSES = {
    "regression": ("!", "beyond noise"),
    "within_noise": ("?", "unsettled"),
    "missing": ("?", "pairs missing"),
    "not_gated": ("~", "too few pairs to gate"),
    "stopped": ("*", "not judged to the end"),
    "ok": ("", ""),
}
_HEADINGS = {
    "overall": "",
    "stratum": "Strata",
    "slice": "Slices",
    "sealed": "Subsets",
    "adversarial": "Subsets",
    "cases": "Subsets",
}


@dataclass(frozen=True)
class Finding:
    """A cell, against the baseline or the floor. With a stake its figures are costs, and a rise is for the worse."""

    cell: Cell
    against: str = "baseline"

    @property
    def group(self) -> str:
        return group_name(self.cell)

    @property
    def is_cost(self) -> bool:
        return self.cell.stake is not None

    @property
    def flagged(self) -> bool:
        return self.cell.status in ("regression", "within_noise", "missing")

    @property
    def bound(self) -> str:
        return bound_in_words(self.cell)

    @property
    def passed_unproven(self) -> bool:
        return passed_unproven(self.cell)

    @property
    def mark(self) -> str:
        return _STATUSES[self.cell.status][0]

    @property
    def status(self) -> str:
        words = _STATUSES[self.cell.status][1]
        return words if self.cell.qualified or not self.flagged else f"{words}, unqualified"

    @property
    def tone(self) -> str:
        """An unqualified judge's drop blocks nothing, and must not look as if it did."""
        blocks = self.cell.status == "regression" and self.cell.qualified
        return "bad" if blocks else "doubt" if self.flagged else "plain"

    @property
    def loss(self) -> float:
        """How much worse it got, from -1 to 1. For a cost, as a share of the larger finding."""
        change = self.cell.change or 0
        return change / max(self.cell.baseline or 0, self.cell.candidate or 0) if self.is_cost and change else -change

    @property
    def shade(self) -> float:
        return round(min(abs(self.loss) / _FULL_SHADE, 1), 2)

    @property
    def view(self) -> dict[str, str] | None:
        """The explorer's settings that list its items. The sealed ones are never listed."""
        if self.cell.scope == "sealed":
            return None
        return {
            "data-show": "missing" if self.cell.status == "missing" else "worse",
            "data-comparison": f"{self.against}:{self.cell.dimension}",
            "data-group": self.group,
        }

    def shown(self, value: float | None, sign: str = "") -> str:
        if value is None:
            return "–"
        return (amount(value, sign) if self.is_cost else format(value, f"{sign}z.2f")).replace("-", "−")


@dataclass(frozen=True)
class GroupRow:
    heading: str
    findings: list[Finding]
    folded: bool


def tone_of(result: GateResult) -> str:
    if lacks_proof(result.verdict, result.proven):
        return "unproven"
    return {"promote": "good", "block": "bad", "inconclusive": "doubt"}[result.verdict]


def of(result: GateResult) -> list[Finding]:
    return [Finding(cell) for cell in result.cells]


def of_floor(result: GateResult) -> list[Finding]:
    return [Finding(cell, "floor") for cell in result.floor.cells] if result.floor else []


def by_dimension(result: GateResult) -> dict[str, list[Finding]]:
    """Dimensions that block come first, then those in doubt. In each, the overall cell is the first."""
    grouped: dict[str, list[Finding]] = {}
    for finding in of(result):
        grouped.setdefault(finding.cell.dimension, []).append(finding)
    return dict(sorted(grouped.items(), key=lambda entry: min(_URGENCY.index(finding.tone) for finding in entry[1])))


def group_rows(result: GateResult) -> list[GroupRow]:
    """Slices come before their strata. Of many strata, the light ones with nothing flagged are folded away."""
    rows = [list(row) for row in zip(*by_dimension(result).values(), strict=True)]
    order = ["overall", *_SUBSETS, "slice", "stratum"]
    rows.sort(key=lambda row: (order.index(row[0].cell.scope), _attribute(row[0])))
    strata = [row[0].group for row in rows if row[0].cell.scope == "stratum"]
    light = set(strata[_HEAVIEST:] if len(strata) > _MOST_STRATA else ())
    return [
        GroupRow(
            _HEADINGS[row[0].cell.scope], row, row[0].group in light and not any(finding.flagged for finding in row)
        )
        for row in rows
    ]


def bound_rows(result: GateResult) -> list[list[Finding]]:
    """The groups that have a bound in any dimension, with a finding for each dimension."""
    return [row.findings for row in group_rows(result) if any(finding.bound for finding in row.findings)]


def reasons(result: GateResult) -> Iterator[tuple[Reason, dict[str, str] | None]]:
    """Each reason, with the explorer's settings that list the items behind it."""
    cells: dict[tuple[str, str | None, str], Finding] = {
        (finding.against, finding.cell.dimension, finding.group): finding
        for finding in (*of(result), *of_floor(result))
    }
    for reason in result.reasons:
        yield reason, _view(reason, cells.get(_place(reason)), result)


def view_of_falls(against: str, dimension: str) -> dict[str, str]:
    return {"data-show": "worst", "data-comparison": f"{against}:{dimension}"}


def _place(reason: Reason) -> tuple[str, str | None, str]:
    """A reason names neither a subset nor the floor, but for in its words."""
    message = reason.message
    against = "floor" if message.startswith(f"{reason.dimension}, against the floor ") else "baseline"
    subsets = (scope for scope in _SUBSETS if f" in the {scope} subset " in message)
    return against, reason.dimension, reason.group or next(subsets, "overall")


def _view(reason: Reason, finding: Finding | None, result: GateResult) -> dict[str, str] | None:
    kind, message = reason.kind, reason.message
    if kind == "check":
        named = (check.name for check in result.checks if message.startswith(f"The check {check.name} failed"))
        return {"data-show": "failed", "data-check": next(named, "")}
    if kind == "budget":
        return {"data-show": "all", "data-order": "latency_ms" if message.startswith("p95") else "cost_usd"}
    if " its worst anchor on " in message:
        return view_of_falls("floor" if " against the floor " in message else "baseline", reason.dimension or "")
    if finding and finding.view and kind in ("regression", "within_noise", "missing"):
        return finding.view | {"data-show": "missing" if kind == "missing" else "worse"}
    if reason.dimension and reason.group and kind in ("regression", "within_noise"):
        # A value that was pooled into `other` has no cell.
        comparison = f"{_place(reason)[0]}:{reason.dimension}"
        return {"data-show": "worse", "data-comparison": comparison, "data-group": reason.group}
    return {"data-show": "missing", "data-group": reason.group or ""} if "has no output" in message else None


def _attribute(finding: Finding) -> str:
    return finding.group.partition("=")[0] if finding.cell.scope == "slice" else ""
