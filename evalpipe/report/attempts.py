"""Prints a system's attempts."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalpipe.report.terminal import Styled, Terminal, dollars
from evalpipe.wording import counted

if TYPE_CHECKING:
    from evalpipe.maintenance.run.history import Attempt, AttemptHistory, Changes

_STYLES = {"+": "green", "-": "red", "@": "dim"}


def print_history(terminal: Terminal, result: "AttemptHistory") -> None:
    if not result.attempts:
        terminal.say(f"{result.system} has not been run yet. Run `evalpipe score {result.system}`.")
        return
    terminal.say(f"{counted(len(result.attempts), 'attempt')} of {result.system}, oldest first.", "bold")
    for attempt in result.attempts:
        commit = f"  commit {attempt.commit[:7]}{' with edits' if attempt.dirty else ''}" if attempt.commit else ""
        terminal.say()
        terminal.line((attempt.system_id, "bold"), f"  {attempt.first_run_at:%Y-%m-%d %H:%M} UTC{commit}")
        terminal.say(f"  {_scores(attempt, result.items)}; cost {dollars(attempt.cost_usd)}")
        for line in _changes(attempt.changed) if attempt.changed else ():
            terminal.line(line)
    terminal.say(f"\nTo compare with one, run `evalpipe gate {result.system} --baseline ID`.", "dim")


def _scores(attempt: "Attempt", items: int) -> str:
    parts = [
        f"{name} {score:.2f}" + (f" on {count:,} of {items:,}" if (count := attempt.scored_items[name]) < items else "")
        for name, score in attempt.scores.items()
    ]
    return ", ".join(parts) or "no scores on today's items and rubric"


def _changes(changes: "Changes") -> Iterator[Styled]:
    files = f" ({', '.join(changes.files)})" if changes.files else ""
    yield f"  changed: {', '.join(changes.elements)}{files}" if changes.elements else "  the same, asked again"
    if "prompt" in changes.elements and changes.prompt_diff is None:
        yield "    One of the two prompts is withheld, as it may quote an item.", "dim"
    for line in (changes.prompt_diff or "").splitlines():
        yield f"    {line}", _STYLES.get(line[:1], "")
