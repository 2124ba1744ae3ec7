"""Whether the scores still tell of the users, and which dimensions are retired."""

from collections.abc import Iterator

from evalpipe.monitoring.online.figures import metric_value
from evalpipe.report.online import Block, Row
from evalpipe.report.terminal import number, span
from evalpipe.wording import counted


def blocks(goodhart: Row) -> Iterator[Block]:
    if not goodhart["dimensions"]:
        return
    metric, title = goodhart["metric"], f"Offline scores against {goodhart['metric']}"
    notes = [*goodhart["notes"], *(f'{name} is retired ("{why}").' for name, why in goodhart["retired"].items())]
    if all(one["offline"] is None for one in goodhart["dimensions"]):
        most = counted(max(one["releases"] for one in goodhart["dimensions"]), "release")
        few = f"Both changes are known for {most}, and it takes {goodhart['min_releases']}."
        yield Block(f"{title}: too few releases", notes=[few, *notes])
        return
    rows = [
        [
            one["dimension"],
            str(one["releases"]),
            number(one["offline"], "+z.2f"),
            metric_value(metric, one["online"], "+"),
            *(_with_interval(one, name) for name in ("slope", "correlation")),
            "GAMED" if one["status"] == "gamed" else one["status"].replace("_", " "),
        ]
        for one in goodhart["dimensions"]
    ]
    legend = "Changes are summed, with a gain positive. The slope is the online gain for each 1 of offline gain."
    header = ["", "releases", "offline", "online", "slope (95%)", "correlation (95%)", ""]
    yield Block(title, header, rows, range(1, 6), [legend, *notes])


def by_release(goodhart: Row) -> Block:
    names, metric = [one["dimension"] for one in goodhart["dimensions"]], goodhart["metric"]
    rows = [
        [
            one["tag"],
            *(number(one["offline"].get(name, [None])[0], "+z.3f") for name in names),
            metric_value(metric, one["online"], "+"),
        ]
        for one in reversed(goodhart["releases"])
    ]
    return Block("By release", ["release", *names, metric], rows, range(1, len(names) + 2))


def _with_interval(row: Row, name: str) -> str:
    return "-" if row[name] is None else f"{row[name]:z.2f} ({span(row[f'{name}_interval'], 'z.2f')})"
