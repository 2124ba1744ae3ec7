"""The picture at the top of the report: every bound, as a share of its tolerance."""

from dataclasses import dataclass

from evalpipe.gate.decision import drop_in
from evalpipe.gate.result import GateResult
from evalpipe.report.html import findings
from evalpipe.report.html.findings import Finding

_TOLERANCES_SHOWN = 2
"""The length of a track. The tolerance is at its middle in every row."""
_URGENCY = ("bad", "doubt", "unproven", "good")


@dataclass(frozen=True)
class Track:
    """One dimension's overall bound, the bounds of all its groups, or the drops that were found where there is none."""

    worst: Finding
    others: list[Finding]
    tolerance: float | None

    @property
    def tone(self) -> str:
        return _tone(self.worst)

    @property
    def length(self) -> float:
        """The worst figure's place on the track, from 0 to 1."""
        return self._place(self.worst)

    @property
    def ticks(self) -> list[float]:
        return sorted(map(self._place, self.others))

    def _place(self, finding: Finding) -> float:
        drop = drop_in(finding.cell) if finding.cell.bound is None else max(finding.cell.bound, 0)
        return round(min(drop / self.tolerance / _TOLERANCES_SHOWN, 1), 3) if self.tolerance else 1


def tracks(result: GateResult) -> list[Track]:
    """Return the tracks, with those that block first, and then those furthest from a proof.

    A small group can block without having a bound. It is drawn too, or a blocked page could show nothing but proofs.
    """
    all_findings = [*findings.of(result), *findings.of_floor(result)]
    tolerances = {finding.cell.scope == "overall": finding.cell.tolerance for finding in all_findings if finding.bound}
    drawn = (
        finding
        for finding in all_findings
        if finding.bound or (tolerances and finding.cell.status in ("regression", "within_noise"))
    )
    grouped: dict[tuple[str, str, bool, bool], list[Finding]] = {}
    for finding in sorted(drawn, key=_urgency):
        key = finding.against, finding.cell.dimension, finding.cell.scope == "overall", bool(finding.bound)
        grouped.setdefault(key, []).append(finding)
    return [
        Track(worst, others, worst.cell.tolerance or tolerances.get(worst.cell.scope == "overall"))
        for worst, *others in grouped.values()
    ]


def _urgency(finding: Finding) -> tuple[int, float]:
    """Of the cells that block, the first is the one whose drop explains the most, as among the reasons."""
    cell, tone = finding.cell, _tone(finding)
    if tone == "bad" or cell.bound is None or not cell.tolerance:
        return _URGENCY.index(tone), -cell.items * drop_in(cell) ** 2
    return _URGENCY.index(tone), -cell.bound / cell.tolerance


def _tone(finding: Finding) -> str:
    return finding.tone if finding.flagged else "good" if finding.cell.proven else "unproven"
