"""A chain from a decision or a score down to the logs, a link to a line."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalpipe.errors import either
from evalpipe.report.terminal import Styled, Terminal, number
from evalpipe.wording import counted

_MOST_LISTED = 10
_LONGEST_TEXT = 200
Result = Mapping[str, Any]


def print_lineage(terminal: Terminal, result: Result) -> None:
    {"decision": _decision, "system": _system, "score": _score, "difference": _difference}[result["kind"]](
        terminal, result
    )


def _decision(terminal: Terminal, result: Result) -> None:
    _links(terminal, "decision", [_verdict(result["decision"]), *(one["message"] for one in result["reasons"])])
    judge = result["judge"]
    by = f" by {judge['name']} ({judge['version']})" if judge else ""
    _links(terminal, "scores", [f"{counted(result['judgments'], 'judgment')}{by}" if result["judgments"] else "none"])
    _links(terminal, "outputs", [f"{result['outputs']:,}"])
    _sets(terminal, result["task_sets"])
    terminal.say()
    _tuples(terminal, [result["baseline"], result["candidate"]], result["differs"])
    _next(terminal, result["decision"]["decision_id"], result["task_sets"])


def _system(terminal: Terminal, result: Result) -> None:
    _links(terminal, "decisions", [_verdict(one) for one in reversed(result["decisions"])])
    scored = [
        f"{one['scores']:,} on task set {one['task_set']}, by {one['judge']} ({one['judge_version']})"
        for one in result["scores"]
    ]
    _links(terminal, "scores", scored or ["none for the system as it is now"])
    _sets(terminal, result["task_sets"])
    others = [f"{one['system_id']} differs in {either(one['differs'], 'and')}" for one in result["other_versions"]]
    _links(terminal, "namesakes", others[::-1])
    terminal.say()
    _tuples(terminal, [result["system"]], [])
    _next(terminal, result["system"]["system_id"], result["task_sets"])


def _score(terminal: Terminal, result: Result) -> None:
    for system in result["systems"]:
        _links(terminal, "system", [f"{system['name']} ({system['system_id']})"])
        _links(terminal, "scores", [_label(one) for one in system["scores"]] or ["none"])
        output = system["output"]
        _links(terminal, "output", [_cut(output["error"] or output["text"] or "") if output else "none"])
        for one in system["later_repeats"]:
            _links(terminal, f"repeat {one['repeat']}", [_cut(one["error"] or one["text"] or "")])
        terminal.say()
    item, log = result["item"], result["log"]
    about = f"{item['item_id']}, {item['subset']}, {item['stratum']}, in task set {either(result['task_sets'], 'and')}"
    _links(terminal, "item", [about, _cut(str(item["input"]))])
    _links(terminal, "request", [item["request_id"] or "none: the item was written by hand"])
    _links(terminal, "log", [f"{log['file']}, line {log['line']}, as it was ingested"] if log else [])


def _difference(terminal: Terminal, result: Result) -> None:
    one, two = (system["name"] for system in result["systems"])
    differs = result["differs"]
    said = f"differ in {either(differs, 'and')}" if differs else "are the same system"
    terminal.say(f"{one} and {two} {said}.\n", "bold")
    _tuples(terminal, result["systems"], differs)


def _tuples(terminal: Terminal, systems: Sequence[Result], differs: Sequence[str]) -> None:
    rows: list[list[Styled]] = [["", "system_id", *(one["system_id"] for one in systems)]]
    for name in systems[0]["tuple"]:
        mark, style = ("≠", "bold yellow") if name in differs else ("", "")
        rows.append([(text, style) for text in (mark, name, *(one["tuple"][name] or "-" for one in systems))])
    terminal.table(["", "", *(one["name"] for one in systems)], rows)


def _sets(terminal: Terminal, task_sets: Sequence[Result]) -> None:
    for one in task_sets:
        about = (
            f"{one['set_version']} ({one['set_digest']}), drawn {one['frozen_at']:%Y-%m-%d} from "
            f"{counted(one['requests'], 'request')}: {one['open_items']:,} open items, {one['sealed_items']:,} sealed"
        )
        _links(terminal, "task set", [about])
        _links(terminal, "logs", [f"{log['file']}: {counted(log['items'], 'open item')}" for log in one["logs"]])


def _next(terminal: Terminal, subject: str, task_sets: Sequence[Result]) -> None:
    if task_sets and (item := task_sets[-1]["example_item"]):
        terminal.line(("\nNext: ", "bold"), f"follow one score to its line: evalpipe lineage {subject} --item {item}")


def _links(terminal: Terminal, name: str, lines: Sequence[str]) -> None:
    more = [f"and {len(lines) - _MOST_LISTED:,} more, which --json lists"] if len(lines) > _MOST_LISTED else []
    for place, line in enumerate([*lines[:_MOST_LISTED], *more]):
        terminal.line((f"{'' if place else name:<11}", "bold"), line.replace("\n", " "))


def _verdict(row: Result) -> str:
    release = f", release {row['tag']}" if row["tag"] else ""
    return (
        f"{row['verdict'].upper()} {row['candidate']} against {row['baseline']}{release}, "
        f"{row['decided_at']:%Y-%m-%d %H:%M} UTC ({row['decision_id']})"
    )


def _label(row: Result) -> str:
    label = "missing" if row["score"] is None else f"{row['label']} ({number(row['score'])})"
    reason = f": {_cut(row['reason'])}" if row["reason"] else ""
    label += f" in repeat {row['repeat']}" if row["repeat"] > 1 else ""
    return f"{row['dimension']} {label}, by {row['judge']} ({row['judge_version']}) on {row['set_version']}{reason}"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
