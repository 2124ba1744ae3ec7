"""Whether the set is still the traffic, as the lines and tables that a terminal and the HTML page both show."""

from collections.abc import Iterator

from evalpipe.report.online import Block, Row
from evalpipe.report.terminal import number, span
from evalpipe.wording import counted

_MOST_ROWS = 12


def blocks(drift: Row) -> Iterator[Block]:
    if drift["status"] == "unknown":
        yield Block("Drift: not measured", notes=drift["notes"])
        return
    first, last = (moment[:10] for moment in drift["recent"])
    content = (
        f"{drift['content']['share']:.0%}"
        if drift["shifted"]
        else "none beyond noise"
        if drift["content"]
        else "unknown"
    )
    summary = (
        f"With no item: {drift['unrepresented']:.1%} of requests. Moved between strata: {drift['mix']:.0%}. "
        f"Changed within strata: {content}."
    )
    ranked = sorted(drift["strata"], key=lambda one: (not _finding(one), -one["now"]))
    more = [f"{len(ranked) - _MOST_ROWS:,} more strata: see --json."] if ranked[_MOST_ROWS:] else []
    yield Block(
        f"Task set {drift['task_set']} against {counted(drift['requests'], 'request')} from {first} to {last}: "
        f"{drift['status']}",
        ["stratum", "then", "now", "inputs changed", ""],
        [
            [one["stratum"], number(one["then"], ".1%"), f"{one['now']:.1%}", _changed(one), _finding(one)]
            for one in ranked[:_MOST_ROWS]
        ],
        range(1, 4),
        [*more, summary, *drift["notes"]],
    )
    if scores := drift["scores"]:
        yield Block(
            f"The scores of {scores['system']}, reweighted to today's mix",
            ["", "as frozen", "today", "95% interval"],
            [
                [one["dimension"], number(one["frozen"]), number(one["today"]), span(one["interval"])]
                for one in scores["cells"]
            ],
            range(1, 4),
            ["They say nothing of requests with no item, or of inputs that have changed."] * drift["rotate"],
        )


def _changed(stratum: Row) -> str:
    if stratum["content"] and not stratum["shifted"]:
        return "within noise"
    return span(stratum["content"] and stratum["content"]["interval"], ".0%")


def _finding(stratum: Row) -> str:
    found = {"no item": not stratum["represented"], "share moved": stratum["moved"], "new inputs": stratum["shifted"]}
    return ", ".join(name for name, holds in found.items() if holds)
