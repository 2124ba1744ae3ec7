"""Overall scores from release to release. A line joins only those that one judge gave on one version of the set."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from markupsafe import Markup

from evalpipe.gate.result import GateResult
from evalpipe.report.html import charts, findings
from evalpipe.report.html.findings import Finding


@dataclass(frozen=True)
class Release:
    result: GateResult
    decided_at: datetime

    @property
    def overall(self) -> dict[str, Finding]:
        """By dimension, the overall cell, where it has a score."""
        return {name: cells[0] for name, cells in findings.by_dimension(self.result).items() if cells[0].cell.items}

    @property
    def name(self) -> str:
        return self.result.release or self.result.candidate.name

    @property
    def footing(self) -> object:
        """What two scores must share to be joined by a line. Without a release, a score leaves out the sealed items."""
        return self.result.task_set, self.result.judge and self.result.judge.version, self.result.release is None


def dimensions(releases: Sequence[Release]) -> list[str]:
    return list(dict.fromkeys(name for release in reversed(releases) for name in release.overall))


def trend(releases: Sequence[Release], dimension: str) -> Markup:
    scored = [(place, release) for place, release in enumerate(releases) if dimension in release.overall]
    points = {place: (place, release.overall[dimension].cell.candidate or 0) for place, release in scored}
    runs = [[points[place] for place, _ in run] for _, run in groupby(scored, key=lambda pair: pair[1].footing)]
    held_back = [points[place] for place, release in scored if release.result.verdict != "promote"]
    return charts.trend(runs, held_back, [release.name for release in releases])
