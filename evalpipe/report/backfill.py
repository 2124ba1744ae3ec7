"""Which past verdicts a new judge would change."""

from collections.abc import Iterator, Mapping
from typing import Any

from evalpipe.errors import either
from evalpipe.report.markdown import escaped, table
from evalpipe.report.scores import print_calls
from evalpipe.report.terminal import Terminal
from evalpipe.wording import counted

_HEADER = ("decided", "candidate", "baseline", "set", "release", "was", "would be")


def print_backfill(terminal: Terminal, result: Mapping[str, Any]) -> None:
    terminal.say(_headline(result), "bold")
    if shown := _shown(result):
        terminal.say()
        terminal.table(_HEADER, map(_row, shown))
        terminal.say()
        for one in shown:
            terminal.say(f"- {one['candidate']} against {one['baseline']} ({one['decision_id']}): {one['why']}")
        terminal.say()
    for note in _notes(result):
        terminal.say(note)
    print_calls(terminal, result)


def backfill_markdown(result: Mapping[str, Any]) -> str:
    rows = [[*_row(one), one["why"]] for one in _shown(result)]
    changes = [table([*_HEADER, "why"], rows)] if rows else []
    return "\n\n".join([f"## {escaped(_headline(result))}", *changes, *map(escaped, _notes(result))]) + "\n"


def _headline(result: Mapping[str, Any]) -> str:
    name, verdicts = result["judge"]["name"], result["verdicts"]
    if not verdicts:
        return f"No other judge has given a verdict, so {name} changes none."
    untold = sum(one["would_be"] is None for one in verdicts)
    ending = f"; {untold:,} cannot be decided again." if untold else "."
    return f"{name} would change {result['changed']:,} of {counted(len(verdicts), 'past verdict')}{ending}"


def _shown(result: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [one for one in result["verdicts"] if one["would_be"] != one["was"]]


def _row(one: Mapping[str, Any]) -> list[str]:
    names = [one["candidate"], one["baseline"], one["task_set"], one["release"] or "-"]
    return [one["decided_at"][:10], *names, one["was"], one["would_be"] or "unknown"]


def _notes(result: Mapping[str, Any]) -> Iterator[str]:
    name, done = result["judge"]["name"], result["judgments"] - result["unscored"]
    trials = counted(result["trials"], "stored trial")
    yield f"{name} has given {done:,} of {counted(result['judgments'], 'judgment')} on {trials}."
    if result["unscored"]:
        yield f"`evalpipe backfill {name}` asks for the other {result['unscored']:,} again."
    if result["unqualified"] and result["verdicts"]:
        yield f"These verdicts take {name} as qualified. For {either(result['unqualified'], 'and')} it is not."
    if result["changed"]:
        yield "The recorded decisions and the default baseline stay as they are."
