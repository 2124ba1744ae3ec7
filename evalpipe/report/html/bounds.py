"""The picture at the top of the report: every bound, as a share of its tolerance."""

from dataclasses import dataclass

from evalpipe.gate.result import GateResult
from evalpipe.report.html import findings
from evalpipe.report.html.findings import Finding

_TOLERANCES_SHOWN = 2
"""The length of a track. The tolerance is at its middle in every row."""
_URGENCY = ("bad", "doubt", "unproven", "good")


@dataclass(frozen=True)
class Track:
    """One dimension's overall bound, or the bounds of all its groups."""

    worst: Finding
    others: list[Finding]

    @property
    def tone(self) -> str:
        return _tone(self.worst)

    @property
    def is_off_the_scale(self) -> bool:
        return _share(self.worst) > _TOLERANCES_SHOWN

    @property
    def length(self) -> float:
        """The worst bound's place on the track, from 0 to 1."""
        return _place(self.worst)

    @property
    def ticks(self) -> list[float]:
        return sorted(map(_place, self.others))


def tracks(result: GateResult) -> list[Track]:
    """Return the tracks, with those that block first, and then those furthest from a proof."""
    grouped: dict[tuple[str, str, bool], list[Finding]] = {}
    bounded = (finding for finding in (*findings.of(result), *findings.of_floor(result)) if finding.bound)
    for finding in sorted(bounded, key=_urgency):
        key = finding.against, finding.cell.dimension, finding.cell.scope == "overall"
        grouped.setdefault(key, []).append(finding)
    return [Track(worst, others) for worst, *others in grouped.values()]


def _urgency(finding: Finding) -> tuple[int, float]:
    """Of the cells that block, the first is the one whose drop explains the most, as among the reasons."""
    tone = _tone(finding)
    return _URGENCY.index(tone), -(finding.cell.items * finding.loss**2 if tone == "bad" else _share(finding))


def _tone(finding: Finding) -> str:
    return finding.tone if finding.flagged else "good" if finding.cell.proven else "unproven"


def _share(finding: Finding) -> float:
    bound, tolerance = max(finding.cell.bound or 0, 0), finding.cell.tolerance
    return bound / tolerance if tolerance else float("inf")


def _place(finding: Finding) -> float:
    return round(min(_share(finding) / _TOLERANCES_SHOWN, 1), 3)
