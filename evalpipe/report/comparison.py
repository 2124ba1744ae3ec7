"""Two systems side by side: who wins, where, and how far the judge can be believed."""

from collections.abc import Mapping
from typing import Any

from evalpipe.report.dict_cells import Cell, judged_of_total, print_grid
from evalpipe.report.scores import print_calls
from evalpipe.report.terminal import Styled, Terminal, span
from evalpipe.wording import counted


def print_comparison(terminal: Terminal, result: Mapping[str, Any]) -> None:
    a, b, judge = (result[key]["name"] for key in ("a", "b", "judge"))
    size = result["items"]
    on = f"task set {result['task_set']}, {counted(size, 'open item')}" if result["task_set"] else counted(size, "pair")
    terminal.line((f"{a} against {b}", "bold"), f" on {on}, judged by {judge}.\n")
    for cell in (cell for cell in result["cells"] if cell["scope"] == "overall"):
        about = result["dimensions"][cell["dimension"]]
        headline = f"{about['winner']} wins" if about["winner"] else "no winner"
        terminal.line((f"{cell['dimension']}: {headline}", "bold"), f" ({about['why']}).")
        _print_rates(terminal, cell, a, b, with_length=result["task_set"] is not None)
        if about["judge"]:
            _print_conduct(terminal, about["judge"], judge)
        terminal.say()
    if len(result["cells"]) > len(result["dimensions"]):
        terminal.say(f"{a}'s win rate by group")
        print_grid(terminal, result["cells"], _win_rate)
    weighted = " and are weighted by traffic" if result["task_set"] else ""
    terminal.say(f"Win rates count a tie as half{weighted}. Intervals are 95%.", "dim")
    for note in result["notes"]:
        terminal.say(note)
    if "calls" in result:
        print_calls(terminal, result)


def _print_rates(terminal: Terminal, cell: Cell, a: str, b: str, *, with_length: bool) -> None:
    if cell["win_rate"] is not None:
        terminal.say(f"  Win rate of {a}: {cell['win_rate']:.0%} ({span(cell['interval'], '.0%')}).")
    if cell["length_controlled"] is not None:
        interval = span(cell["length_controlled_interval"], ".0%")
        terminal.say(f"  With length controlled: {cell['length_controlled']:.0%} ({interval}).")
    elif with_length and cell["win_rate"] is not None:
        terminal.say("  Length cannot be controlled: one of the two is too seldom the longer.")
    counts = cell["outcomes"]
    kept = f"{a} won {counts['a']:,}, {b} won {counts['b']:,}, {counts['tie'] + counts['identical']:,} tied"
    same = f" ({counts['identical']:,} identical)" if counts["identical"] else ""
    others = [f"{counts[key]:,} {key}" for key in ("inconsistent", "missing", "unanswered") if counts[key]]
    terminal.say(f"  {kept}{same}." + (f" Not counted: {', '.join(others)}." if others else ""))


def _print_conduct(terminal: Terminal, conduct: Mapping[str, Any], judge: str) -> None:
    if conduct["inconsistency_rate"] is not None:
        asked = counted(conduct["consistent"] + conduct["inconsistent"], "pair")
        terminal.say(
            f"  {judge} held its verdict in both orders on {conduct['consistent']:,} of {asked}: "
            f"{conduct['inconsistency_rate']:.0%} inconsistent."
        )
    for bias in conduct["biases"]:
        terminal.say(f"  {judge} {bias['message']}", "yellow")
    if (padding := conduct["padding"]) and all(bias["kind"] != "prefers_longer" for bias in conduct["biases"]):
        terminal.say(
            f"  The longer output won {conduct['longer_won']:,} pairs and lost {conduct['shorter_won']:,}, but empty "
            f"length did not help: a padded copy beat its original in {padding['won']} of {padding['judged']} tries."
        )


def _win_rate(cell: Cell) -> Styled:
    if cell["win_rate"] is None:
        return "-" + judged_of_total(cell)
    return f"{cell['win_rate']:4.0%}  {span(cell['interval'], '.0%')}{judged_of_total(cell)}"
