"""Which past verdicts a new judge would change."""

from collections.abc import Iterator

from evalpipe.calls.spending import Paid
from evalpipe.errors import either
from evalpipe.releases.backfill_result import BackfillResult, ReplayedVerdict
from evalpipe.report.markdown import escaped, table
from evalpipe.report.spending import print_spending
from evalpipe.report.terminal import Terminal
from evalpipe.wording import counted

_HEADER = ("decided", "candidate", "baseline", "set", "release", "was", "would be")


def print_backfill(terminal: Terminal, paid: Paid[BackfillResult]) -> None:
    result = paid.result
    terminal.say(_headline(result), "bold")
    if shown := _shown(result):
        terminal.say()
        terminal.table(_HEADER, map(_row, shown))
        terminal.say()
        for verdict in shown:
            terminal.say(f"- {verdict.candidate} against {verdict.baseline} ({verdict.decision_id}): {verdict.why}")
        terminal.say()
    for note in _notes(result):
        terminal.say(note)
    print_spending(terminal, paid.spending)


def backfill_markdown(result: BackfillResult) -> str:
    rows = [[*_row(verdict), verdict.why] for verdict in _shown(result)]
    changes = [table([*_HEADER, "why"], rows)] if rows else []
    return "\n\n".join([f"## {escaped(_headline(result))}", *changes, *map(escaped, _notes(result))]) + "\n"


def _headline(result: BackfillResult) -> str:
    name, verdicts = result.judge.name, result.verdicts
    if not verdicts:
        return f"No other judge has given a verdict, so {name} changes none."
    untold = sum(verdict.would_be is None for verdict in verdicts)
    ending = f"; {untold:,} cannot be decided again." if untold else "."
    return f"{name} would change {result.changed:,} of {counted(len(verdicts), 'past verdict')}{ending}"


def _shown(result: BackfillResult) -> list[ReplayedVerdict]:
    return [verdict for verdict in result.verdicts if verdict.would_be != verdict.was]


def _row(verdict: ReplayedVerdict) -> list[str]:
    names = [verdict.candidate, verdict.baseline, verdict.task_set, verdict.release or "-"]
    return [verdict.decided_at[:10], *names, verdict.was, verdict.would_be or "unknown"]


def _notes(result: BackfillResult) -> Iterator[str]:
    name, done = result.judge.name, result.judgments - result.unscored
    trials = counted(result.trials, "stored trial")
    yield f"{name} has given {done:,} of {counted(result.judgments, 'judgment')} on {trials}."
    if result.unscored:
        yield f"`evalpipe backfill {name}` asks for the other {result.unscored:,} again."
    if result.unqualified and result.verdicts:
        yield f"These verdicts take {name} as qualified. For {either(result.unqualified, 'and')} it is not."
    if result.changed:
        yield "The recorded decisions and the default baseline stay as they are."
