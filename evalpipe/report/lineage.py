"""Prints the chain from a decision or a score down to the logs, with one link on each line."""

from collections.abc import Sequence

from evalpipe.checks.subject import as_text
from evalpipe.conversations.messages import calls_in
from evalpipe.errors import either
from evalpipe.maintenance import lineage_results as traced
from evalpipe.report.answer import answer_in_words
from evalpipe.report.terminal import Styled, Terminal, number
from evalpipe.systems.system import SystemDescription
from evalpipe.wording import counted

_MOST_LISTED = 10
_LONGEST_TEXT = 200


def print_lineage(terminal: Terminal, result: traced.Lineage) -> None:
    match result:
        case traced.DecisionLineage():
            _decision(terminal, result)
        case traced.SystemLineage():
            _system(terminal, result)
        case traced.ScoreLineage():
            _score(terminal, result)
        case traced.SystemDifference():
            _difference(terminal, result)


def _decision(terminal: Terminal, result: traced.DecisionLineage) -> None:
    said = filter(None, [result.decision.claim, *(reason.message for reason in result.reasons)])
    _links(terminal, "decision", [_verdict(result.decision), *said])
    by = f" by {result.judge.name} ({result.judge.version})" if result.judge else ""
    _links(terminal, "scores", [f"{counted(result.judgments, 'judgment')}{by}" if result.judgments else "none"])
    _links(terminal, "outputs", [f"{result.outputs:,}"])
    _task_sets(terminal, result.task_sets)
    terminal.say()
    _tuples(terminal, [result.baseline, result.candidate], result.differs)
    _next(terminal, result.decision.decision_id, result.task_sets)


def _system(terminal: Terminal, result: traced.SystemLineage) -> None:
    _links(terminal, "decisions", [_verdict(row) for row in reversed(result.decisions)])
    scored = [
        f"{row.scores:,} on task set {row.task_set}, by {row.judge} ({row.judge_version})" for row in result.scores
    ]
    _links(terminal, "scores", scored or ["none for the system as it is now"])
    _task_sets(terminal, result.task_sets)
    others = [f"{other.system_id} differs in {either(other.differs, 'and')}" for other in result.other_versions]
    _links(terminal, "namesakes", others[::-1])
    terminal.say()
    _tuples(terminal, [result.system], [])
    _next(terminal, result.system.system_id, result.task_sets)


def _score(terminal: Terminal, result: traced.ScoreLineage) -> None:
    for answer in result.systems:
        _links(terminal, "system", [f"{answer.system.name} ({answer.system.system_id})"])
        _links(terminal, "scores", [_label(score) for score in answer.scores] or ["none"])
        _links(terminal, "output", _said(answer.output) if answer.output else ["none"])
        for output in answer.later_repeats:
            _links(terminal, f"repeat {output.repeat}", _said(output))
        terminal.say()
    item, log = result.item, result.log
    about = f"{item.item_id}, {item.subset}, {item.stratum}, in task set {either(result.task_sets, 'and')}"
    _links(terminal, "item", [about, _cut(str(item.input))])
    _links(terminal, "request", [item.request_id or "none: the item was written by hand"])
    _links(terminal, "log", [f"{log.file}, line {log.line}, as it was ingested"] if log else [])


def _difference(terminal: Terminal, result: traced.SystemDifference) -> None:
    first, second = result.systems
    finding = f"differ in {either(result.differs, 'and')}" if result.differs else "are the same system"
    terminal.say(f"{first.name} and {second.name} {finding}.\n", "bold")
    _tuples(terminal, result.systems, result.differs)


def _tuples(terminal: Terminal, systems: Sequence[SystemDescription], differs: Sequence[str]) -> None:
    rows: list[list[Styled]] = [["", "system_id", *(system.system_id for system in systems)]]
    for name in systems[0].tuple:
        mark, style = ("≠", "bold yellow") if name in differs else ("", "")
        rows.append([(text, style) for text in (mark, name, *(system.tuple[name] or "-" for system in systems))])
    terminal.table(["", "", *(system.name for system in systems)], rows)


def _task_sets(terminal: Terminal, origins: Sequence[traced.TaskSetOrigin]) -> None:
    for origin in origins:
        about = (
            f"{origin.set_version} ({origin.set_digest}), drawn {origin.frozen_at:%Y-%m-%d} from "
            f"{counted(origin.requests, 'request')}: {origin.open_items:,} open items, {origin.sealed_items:,} sealed"
        )
        _links(terminal, "task set", [about])
        _links(terminal, "logs", [f"{log.file}: {counted(log.items, 'open item')}" for log in origin.logs])


def _next(terminal: Terminal, subject: str, origins: Sequence[traced.TaskSetOrigin]) -> None:
    if origins and (item := origins[-1].example_item):
        terminal.line(("\nNext: ", "bold"), f"follow one score to its line: evalpipe lineage {subject} --item {item}")


def _links(terminal: Terminal, name: str, lines: Sequence[str]) -> None:
    more = [f"and {len(lines) - _MOST_LISTED:,} more, which --json lists"] if len(lines) > _MOST_LISTED else []
    for place, line in enumerate([*lines[:_MOST_LISTED], *more]):
        terminal.line((f"{'' if place else name:<11}", "bold"), line.replace("\n", " "))


def _verdict(row: traced.DecisionRow) -> str:
    release = f", release {row.tag}" if row.tag else ""
    return (
        f"{answer_in_words(row.verdict, row.proven)} {row.candidate} against {row.baseline}{release}, "
        f"{row.decided_at:%Y-%m-%d %H:%M} UTC ({row.decision_id})"
    )


def _said(output: traced.OutputText) -> list[str]:
    calls = [f"calls {call.name} with {as_text(call.arguments)}" for call in calls_in(output.tool_calls)]
    return [_cut(line) for line in (output.error or output.text, *calls) if line] or [""]


def _label(row: traced.ItemScore) -> str:
    label = row.label or "missing" if row.score is None else f"{row.label} ({number(row.score)})"
    reason = f": {_cut(row.reason)}" if row.reason else ""
    label += f" in repeat {row.repeat}" if row.repeat > 1 else ""
    return f"{row.dimension} {label}, by {row.judge} ({row.judge_version}) on {row.set_version}{reason}"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
