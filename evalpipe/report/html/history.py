"""Overall scores from release to release. A line joins only those that one judge gave on one version of the set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from markupsafe import Markup

from evalpipe.report.html import charts, findings
from evalpipe.report.html.findings import Finding


@dataclass(frozen=True)
class Release:
    row: Mapping[str, Any]
    """In `decisions`."""
    overall: dict[str, Finding]
    """By dimension, where there is a score."""

    @property
    def name(self) -> str:
        return str(self.row["tag"] or self.row["candidate"])

    @property
    def footing(self) -> object:
        """Without a release, a score leaves out the sealed items."""
        return self.row["set_version"], self.row["judge_version"], self.row["tag"] is None


def of(rows: Sequence[Mapping[str, Any]]) -> list[Release]:
    return [
        Release(
            row, {name: own[0] for name, own in findings.by_dimension(row["decision"]).items() if own[0].cell["items"]}
        )
        for row in rows
    ]


def dimensions(releases: Sequence[Release]) -> list[str]:
    return list(dict.fromkeys(name for release in reversed(releases) for name in release.overall))


def trend(releases: Sequence[Release], dimension: str) -> Markup:
    scored = [(place, one) for place, one in enumerate(releases) if dimension in one.overall]
    points = {place: (place, one.overall[dimension].cell["candidate"]) for place, one in scored}
    runs = [[points[place] for place, _ in run] for _, run in groupby(scored, key=lambda pair: pair[1].footing)]
    held_back = [points[place] for place, one in scored if one.row["verdict"] != "promote"]
    return charts.trend(runs, held_back, [one.name for one in releases])
