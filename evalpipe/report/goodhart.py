"""Lays out how well offline scores predict online outcomes, for a terminal and the HTML page alike."""

from collections.abc import Iterator

from evalpipe.monitoring.online.figures import metric_value
from evalpipe.monitoring.results import GoodhartResult, Interval
from evalpipe.report.online import Block
from evalpipe.report.terminal import number, span
from evalpipe.wording import counted


def blocks(goodhart: GoodhartResult) -> Iterator[Block]:
    if not goodhart.dimensions:
        return
    metric, title = goodhart.metric, f"Offline scores against {goodhart.metric}"
    notes = [*goodhart.notes, *(f'{name} is retired ("{why}").' for name, why in goodhart.retired.items())]
    if all(row.offline is None for row in goodhart.dimensions):
        most = counted(max(row.releases for row in goodhart.dimensions), "release")
        few = f"Both changes are known for {most}, and it takes {goodhart.min_releases}."
        yield Block(f"{title}: too few releases", notes=[few, *notes])
        return
    rows = [
        [
            row.dimension,
            str(row.releases),
            number(row.offline, "+z.2f"),
            metric_value(metric, row.online, "+"),
            _with_interval(row.slope, row.slope_interval),
            _with_interval(row.correlation, row.correlation_interval),
            "GAMED" if row.status == "gamed" else row.status.replace("_", " "),
        ]
        for row in goodhart.dimensions
    ]
    legend = "Changes are summed, with a gain positive. The slope is the online gain for each 1 of offline gain."
    header = ["", "releases", "offline", "online", "slope (95%)", "correlation (95%)", ""]
    yield Block(title, header, rows, range(1, 6), [legend, *notes])


def by_release(goodhart: GoodhartResult) -> Block:
    names, metric = [row.dimension for row in goodhart.dimensions], goodhart.metric
    rows = [
        [
            release.tag,
            *(f"{release.offline[name][0]:+z.3f}" if name in release.offline else "-" for name in names),
            metric_value(metric, release.online, "+"),
        ]
        for release in reversed(goodhart.releases)
    ]
    return Block("By release", ["release", *names, metric], rows, range(1, len(names) + 2))


def _with_interval(value: float | None, interval: Interval | None) -> str:
    return "-" if value is None else f"{value:z.2f} ({span(interval, 'z.2f')})"
