"""A decision, to be read in ten seconds: the verdict, why, the scores, its reach, and what to do next."""

from collections.abc import Sequence

from evalpipe.calls.spending import Paid
from evalpipe.gate.decision import Budget, Cell
from evalpipe.gate.result import GateResult
from evalpipe.report.cells import figure, figures, judged_of_total, print_grid
from evalpipe.report.check_summaries import print_checks, print_rules
from evalpipe.report.falls import falls_in_words
from evalpipe.report.predictions import compared_in_words
from evalpipe.report.spending import print_spending
from evalpipe.report.terminal import Styled, Terminal, dollars
from evalpipe.wording import counted

_MOST_REASONS = 4
VERDICT_STYLES = {"promote": "bold green", "block": "bold red", "inconclusive": "bold yellow"}
_MARKS = {
    "regression": (" !", "bold red"),
    "within_noise": (" ?", "yellow"),
    "missing": (" ?", "yellow"),
    "not_gated": (" ~", "dim"),
    "stopped": (" *", ""),
}


def print_verdict(terminal: Terminal, paid: Paid[GateResult]) -> None:
    result = paid.result
    release = f", release {result.release}" if result.release else ""
    print_headline(terminal, result, f"on task set {result.task_set} ({counted(result.items, 'item')}{release})")
    print_findings(terminal, result)
    print_spending(terminal, paid.spending)
    terminal.line(("Next: ", "bold"), _next(result))


def print_headline(terminal: Terminal, result: GateResult, on_what: str) -> None:
    terminal.line(
        (result.verdict.upper(), VERDICT_STYLES[result.verdict]),
        f"  {result.candidate.name} against {result.baseline.name}, {on_what}\n",
    )


def print_findings(terminal: Terminal, result: GateResult) -> None:
    reasons = result.reasons
    for reason in reasons[:_MOST_REASONS]:
        terminal.say(f"- {reason.message}")
    if len(reasons) > _MOST_REASONS:
        terminal.say(f"- and {len(reasons) - _MOST_REASONS} more, which --json lists.")
    if not reasons:
        worse = "no cost rose" if result.predictions else "nothing fell"
        terminal.say("No check or budget failed" + (f", and {worse} by more than is allowed." if result.cells else "."))
    terminal.say()
    if cells := result.cells:
        print_grid(terminal, cells, _change)
        marks = "! beyond noise  ? unsettled  ~ too few to gate" + ("  * stopped early" if result.staged else "")
        terminal.say(f"Baseline → candidate, weighted by traffic.  {marks}", "dim")
        for cell in (cell for cell in cells if cell.scope == "overall" and cell.change is not None):
            terminal.line((f"{cell.dimension}: ", "bold"), _reach(cell, cells))
    for _, sentence in falls_in_words(result):
        terminal.say(sentence)
    for line in compared_in_words(result):
        terminal.say(line)
    if floor := result.floor:
        for cell in (cell for cell in floor.cells if cell.scope == "overall"):
            terminal.line((f"{cell.dimension} against the floor {floor.name}: ", "bold"), _change(cell))
    print_checks(terminal, result.checks, with_examples=False)
    print_rules(terminal, result.rules)
    for budget in (budget for budget in result.budgets if budget.limit is not None):
        terminal.line(("Budget: ", "bold"), _budget(budget))
    for note in result.notes:
        terminal.say(note)


def _change(cell: Cell) -> Styled:
    if cell.change is None:
        return "-" + judged_of_total(cell)
    mark, style = _MARKS.get(cell.status, ("", ""))
    return f"{figure(cell, cell.baseline)} → {figure(cell, cell.candidate)}{judged_of_total(cell)}{mark}", style


def _reach(overall: Cell, cells: Sequence[Cell]) -> str:
    groups = [cell for cell in cells if cell.dimension == overall.dimension and cell.group]
    drops = [cell.detectable for cell in groups if cell.detectable is not None]
    ends = [min(drops), max(drops)] if len(drops) > 1 else drops
    in_groups = f", {figures(overall, ends)} in a group" if drops else ""
    detectable = "none" if overall.detectable is None else figure(overall, overall.detectable)
    return (
        f"{figure(overall, overall.change, '+')} overall ({figures(overall, overall.interval, '+')}). "
        f"Smallest detectable {'drop' if overall.stake is None else 'rise'}: {detectable} overall{in_groups}."
    )


def _budget(budget: Budget) -> str:
    if budget.name == "cost_per_task_usd":
        return f"cost per task {dollars(budget.measured)}, of {dollars(budget.limit)}."
    measured = "unknown" if budget.measured is None else f"{budget.measured:,.0f} ms"
    return f"p95 latency {measured}, of {budget.limit:,.0f} ms."


def _next(result: GateResult) -> str:
    name, system_id = result.candidate.name, result.candidate.system_id
    if result.verdict == "promote":
        if result.release:
            return f"{name} may go on to `evalpipe shadow {name}`. It is now the default baseline."
        return f"when it is final, `evalpipe gate {name} --release TAG` tests it on the sealed items too."
    reason = result.reasons[0]
    match reason.kind:
        case "check":
            failed = f"from check_results where system_id = '{system_id}' and not passed"
            return f'read the failures: evalpipe sql "select item_id, detail {failed}"'
        case "regression" | "within_noise" if result.predictions:
            rows = "distinct stratum, input from pairs natural join items natural join decisions"
            worse = f"candidate_id = '{system_id}' and candidate_score < baseline_score"
            return f'read what it newly gets wrong: evalpipe sql "select {rows} where {worse}"'
        case "regression" | "within_noise":
            # Group names are the users' text, so they stay out of a line that is meant to be pasted into a shell.
            worst = f"from regressions where candidate_id = '{system_id}' and dimension = '{reason.dimension}'"
            return f'read what got worse: evalpipe sql "select stratum, output, reason {worst}"'
        case "contamination":
            return "take the items out of the prompt and the training files, or run `evalpipe rotate`."
        case "budget":
            return "make it faster or cheaper, or raise the budget under gate in evalpipe.yaml."
        case "unqualified_judge":
            return "do as the reason says; `evalpipe qualify JUDGE` shows where a judge stands against people's labels."
        case _:
            return "supply what is missing and run this again; nothing is paid for twice."
