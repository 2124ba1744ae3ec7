"""Online metrics and the biases of the logs, as the lines and tables that a terminal and the HTML page both show."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any

from evalpipe.errors import either
from evalpipe.monitoring.online.figures import OVERALL, metric_value
from evalpipe.report.terminal import Terminal
from evalpipe.wording import counted

Row = Mapping[str, Any]
_MOST_ROWS = 12
_MOST_SYSTEMS = 5
_FINDINGS = {
    "better": "better", "worse": "WORSE", "tolerated": "worse, within tolerance", "within_noise": "within noise",
    "pending": "pending", "too_few": "too few to test", "doubtful": "may be worse",
}  # fmt: skip
_STYLES = {"better": "green", "may be worse": "yellow", "WORSE": "bold red", "GAMED": "bold red"}
_OUTCOMES = {"win": "a win", "loss": "a loss", "undecided": "undecided"}
_DESIGNS = {
    "together": "Both served{dates}.",
    "before_and_after": "They did not serve together. This is only before and after{dates}, so anything else that "
    "changed then counts too.",
    "untimed": "The logs have no timestamps, so it is not known whether they served together.",
}


@dataclass(frozen=True, slots=True)
class Block:
    title: str
    header: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    numeric: range = range(0)
    notes: list[str] = field(default_factory=list)


def print_blocks(terminal: Terminal, shown: Iterable[Block]) -> None:
    for block in shown:
        terminal.say(block.title, "bold")
        if block.rows:
            styled = ([(cell, _STYLES.get(cell, "")) for cell in row] for row in block.rows)
            terminal.table(block.header, styled, block.numeric)
        for note in block.notes:
            terminal.say(note)
        terminal.say()


def blocks(result: Row) -> Iterator[Block]:
    yield _served(result["online"])
    if against := result["online"]["comparison"]:
        yield _comparison(against)
    yield _biases(result["biases"])


def by_stratum(online: Row) -> Block:
    names, rows = [one["name"] for one in online["metrics"]], dict[tuple[str, str], list[str]]()
    for cell in (cell for cell in online["cells"] if cell["group"] != OVERALL):
        key = cell["group"], cell["system"]
        rows.setdefault(key, [*key, f"{cell['requests']:,}"]).append(_value(cell))
    return Block("By stratum", ["stratum", "system", "requests", *names], [*rows.values()], range(2, len(names) + 3))


def _served(online: Row) -> Block:
    total = sum(one["requests"] for one in online["systems"])
    systems = online["systems"][-_MOST_SYSTEMS:]
    cells = {(one["system"], one["metric"]): one for one in online["cells"] if one["group"] == OVERALL}
    rows = [["requests", *(f"{one['requests']:,}" for one in systems), ""]]
    for metric in online["metrics"]:
        own = [cells[one["name"], metric["name"]] for one in systems]
        left_out = [f"{count:,} {why}" for why in ("pending", "unknown") if (count := sum(one[why] for one in own))]
        rows.append([metric["name"], *map(_value, own), ", ".join(left_out)])
    notes = [f"{one['metric']} is not available. {one['reason']}" for one in online["unavailable"] if one["is_set"]]
    if unset := [f"{one['metric']} ({_settings(one)})" for one in online["unavailable"] if not one["is_set"]]:
        notes.append(f"Not set: {', '.join(unset)}.")
    if online["metrics"] and any(one["group"] != OVERALL for one in online["cells"]):
        notes.insert(0, "Each stratum is in the table online_metrics.")
    if not online["comparison"]:
        notes.append("No comparison: it takes two values of logs.fields.system that have both served lately.")
    header = ["", *(one["name"] for one in systems), "left out" * any(row[-1] for row in rows)]
    return Block(f"{counted(total, 'request')} served{_dates(online)}", header, rows, range(1, len(systems) + 1), notes)


def _settings(unavailable: Row) -> str:
    return str(unavailable["reason"]).removeprefix("Set ").removesuffix(".")


def _value(cell: Row) -> str:
    return "pending" if cell["value"] is None and cell["pending"] else metric_value(cell["metric"], cell["value"])


def _comparison(against: Row) -> Block:
    overall = [one for one in against["changes"] if one["group"] == OVERALL]
    worse = [one for one in against["changes"] if one["group"] != OVERALL and one["finding"] == "worse"]
    notes = [against["why"], _DESIGNS[against["design"]].format(dates=_dates(against))]
    if split := against["split"]:
        meant = "monitor.split is not set" if split["intended"] is None else f"{split['intended']:.1%} was intended"
        notes.append(f"{against['candidate']} got {split['share']:.1%} of sessions lately; {meant}.")
    if any(one["finding"] in ("within_noise", "doubtful") and prod(one["interval"]) > 0 for one in overall):
        notes.append("A finding takes more than an interval that excludes 0, as it allows for every metric and day.")
    if worse[_MOST_ROWS:]:
        notes.append(f"{counted(len(worse) - _MOST_ROWS, 'more loss')} in strata: see --json.")
    return Block(
        f"{against['candidate']} against {against['incumbent']}: {_OUTCOMES[against['outcome']]}",
        ["", against["incumbent"], against["candidate"], "change", "95% interval", ""],
        [_change(one) for one in (*overall, *worse[:_MOST_ROWS])],
        range(1, 5),
        notes,
    )


def _change(one: Row) -> list[str]:
    name = one["metric"]
    label = name + " (guardrail)" * one["guardrail"] + f" in {one['group']}" * (one["group"] != OVERALL)
    interval = " to ".join(metric_value(name, end, "+") for end in one["interval"] or ()) or "-"
    values = [metric_value(name, one["incumbent"]), metric_value(name, one["candidate"])]
    return [label, *values, metric_value(name, one["change"], "+"), interval, _FINDINGS[one["finding"]]]


def _biases(biases: Row) -> Block:
    left = biases["survivorship"]["rows"]
    ranked = sorted(left[1:], key=lambda one: (not one["beyond_noise"], one["after_success"] - one["after_failure"]))
    rows = [
        [
            one["group"],
            f"{one['failures']:,}",
            *(f"{one[name]:.0%}" for name in ("after_failure", "after_success")),
            "beyond noise" if one["beyond_noise"] else "within noise",
        ]
        for one in [*left[:1], *ranked][:_MOST_ROWS]
    ]
    notes = [
        f"Missing from the logs{' for ' + one['system'] if one['system'] else ''}: {max(one['share'], 0):.1%}. "
        f"They hold {one['logged']:,}, and the gateway counted {one['counted']:,} in {counted(one['days'], 'day')}."
        for one in biases["missing"]["rows"]
    ]
    for one in biases["feedback"]["rows"]:
        words = f" More of: {either(one['risen'], 'and')}." if one["shifted"] and one["risen"] else ""
        moved = f"at least {one['share']:.0%} differ" if one["shifted"] else "no shift beyond noise and tolerance"
        notes.append(f"Inputs under {one['candidate']} against {one['incumbent']}: {moved}.{words}")
    titles = {"survivorship": "Abandonment", "missing": "Missing requests", "feedback": "A shift in inputs"}
    notes += [f"{title}: not measured. {why}" for name, title in titles.items() if (why := biases[name]["unavailable"])]
    header = ["", "failures", "session ends after one", "after other requests", ""]
    return Block("Biases of the logs", header, rows, range(1, 4), notes)


def _dates(about: Row) -> str:
    return f" from {about['first_day']} to {about['last_day']}" if about["first_day"] else ""
