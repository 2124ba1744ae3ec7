"""A decision, to be read in ten seconds: the verdict, its claim, why, the scores, and what to do next."""

from collections.abc import Sequence

from evalpipe.calls.spending import Paid
from evalpipe.gate.decision import Budget, Cell, Reason
from evalpipe.gate.reasons import where
from evalpipe.gate.result import GateResult
from evalpipe.report.answer import answer_in_words, claim_in_words, items_in_words, lacks_proof
from evalpipe.report.cells import bound_in_words, figure, figures, is_unproven, judged_of_total, print_grid
from evalpipe.report.check_summaries import print_checks, print_rules
from evalpipe.report.falls import cases_in_words, falls_in_words
from evalpipe.report.predictions import compared_in_words
from evalpipe.report.spending import print_spending
from evalpipe.report.terminal import Styled, Terminal, dollars
from evalpipe.wording import counted

_MOST_REASONS = 4
VERDICT_STYLES = {"promote": "bold green", "block": "bold red", "inconclusive": "bold yellow"}
_MARKS = {
    "regression": ("!", "bold red"),
    "within_noise": ("?", "yellow"),
    "missing": ("?", "yellow"),
    "not_gated": ("~", "dim"),
    "stopped": ("*", ""),
}
_LEGEND = {"!": "beyond noise", "?": "unsettled", "~": "too few to gate", "*": "not judged to the end"}


def print_verdict(terminal: Terminal, paid: Paid[GateResult]) -> None:
    result = paid.result
    release = f", release {result.release}" if result.release else ""
    on_what = f"on task set {result.task_set} ({items_in_words(result)}{release})"
    if result.cases and result.cases.alone:
        on_what = f"on {counted(result.cases.total, 'case')} ({result.task_set}{release})"
    print_headline(terminal, result, on_what)
    print_findings(terminal, result)
    print_spending(terminal, paid.spending)
    terminal.line(("Next: ", "bold"), next_step(result))


def styled_answer(verdict: str, proven: bool) -> Styled:
    return answer_in_words(verdict, proven), "bold cyan" if lacks_proof(verdict, proven) else VERDICT_STYLES[verdict]


def print_headline(terminal: Terminal, result: GateResult, on_what: str) -> None:
    name, baseline = result.candidate.name, result.baseline
    against = f"its attempt {baseline.system_id}" if baseline.name == name else baseline.name
    compared = f"  {name} against {against}, {on_what}"
    terminal.line(styled_answer(result.verdict, result.proven), compared)
    if claim := claim_in_words(result):
        terminal.say(claim)
    terminal.say()


def print_findings(terminal: Terminal, result: GateResult) -> None:
    reasons = result.reasons
    for reason in reasons[:_MOST_REASONS]:
        terminal.say(f"- {reason.message}")
    if len(reasons) > _MOST_REASONS:
        terminal.say(f"- and {len(reasons) - _MOST_REASONS} more, which --json lists.")
    if reasons:
        terminal.say()
    if result.cells:
        _print_cells(terminal, result.cells)
    for sentence in cases_in_words(result):
        terminal.say(sentence)
    for _, sentence in falls_in_words(result):
        terminal.say(sentence)
    for line in compared_in_words(result):
        terminal.say(line)
    if floor := result.floor:
        for cell in (cell for cell in floor.cells if cell.scope == "overall"):
            terminal.line((f"{cell.dimension} against the floor {floor.name}: ", "bold"), _change(cell, aligned=False))
    print_checks(terminal, result.checks, with_examples=False)
    print_rules(terminal, result.rules)
    for budget in (budget for budget in result.budgets if budget.limit is not None):
        terminal.line(("Budget: ", "bold"), _budget(budget))
    for note in result.notes:
        terminal.say(note)


def _print_cells(terminal: Terminal, cells: Sequence[Cell]) -> None:
    has_bounds = any(map(bound_in_words, cells))
    print_grid(terminal, cells, _change, column_width=30 if has_bounds else 22)
    bounds = "; then the largest drop still possible (95%) against the tolerance" if has_bounds else ""
    terminal.say(f"Baseline → candidate, weighted by traffic{bounds}.", "dim")
    used = {_MARKS[cell.status][0] for cell in cells if cell.status in _MARKS and cell.items}
    if used:
        terminal.say("  ".join(f"{mark} {meaning}" for mark, meaning in _LEGEND.items() if mark in used), "dim")
    for cell in (cell for cell in cells if cell.scope == "overall" and cell.change is not None):
        change = f"{figure(cell, cell.change, '+')} overall ({figures(cell, cell.interval, '+')})."
        terminal.line((f"{cell.dimension}: ", "bold"), change, _detectable(cell, cells))


def _change(cell: Cell, aligned: bool = True) -> Styled:
    if cell.change is None:
        return "-" + judged_of_total(cell)
    mark, style = _MARKS.get(cell.status, ("", "cyan" if is_unproven(cell) else ""))
    scores = f"{figure(cell, cell.baseline)} → {figure(cell, cell.candidate)}{judged_of_total(cell)}"
    return f"{scores} {mark or ' ' * aligned} {bound_in_words(cell)}".rstrip(), style


def _detectable(overall: Cell, cells: Sequence[Cell]) -> str:
    """Say what the test of a fixed size would have caught, in the cells of one dimension that have no bound."""
    own = [cell for cell in cells if cell.dimension == overall.dimension and cell.bound is None]
    sizes = [
        f"{'none' if cell.detectable is None else figure(cell, cell.detectable)} {where(cell.scope, None)}"
        for cell in own
        if not cell.group and (cell is overall or cell.p_value is not None)
    ]
    if drops := [cell.detectable for cell in own if cell.group and cell.detectable is not None]:
        sizes.append(f"{figures(overall, [min(drops), max(drops)] if len(drops) > 1 else drops)} in a group")
    return f" Smallest detectable {'drop' if overall.stake is None else 'rise'}: {', '.join(sizes)}." if sizes else ""


def _budget(budget: Budget) -> str:
    if budget.name == "cost_per_task_usd":
        return f"cost per task {dollars(budget.measured)}, of {dollars(budget.limit)}."
    measured = "unknown" if budget.measured is None else f"{budget.measured:,.0f} ms"
    return f"p95 latency {measured}, of {budget.limit:,.0f} ms."


def next_step(result: GateResult) -> str:
    name, system_id = result.candidate.name, result.candidate.system_id
    if result.verdict == "promote":
        if result.release and result.cases and result.cases.alone:
            return f"{name} is now the default baseline. After an edit, run `evalpipe gate {name}`."
        if result.release:
            return f"{name} may go on to `evalpipe shadow {name}`. It is now the default baseline."
        if result.cases and result.cases.alone:
            return f"when it is final, `evalpipe gate {name} --release TAG` makes it the default baseline."
        return f"when it is final, `evalpipe gate {name} --release TAG` tests it on the sealed items too."
    reason = result.reasons[0]
    match reason.kind:
        case "check":
            failed = f"from check_results where system_id = '{system_id}' and not passed"
            return f'read the failures: evalpipe sql "select item_id, detail {failed}"'
        case "within_noise" if _wants_more_pairs(reason, result):
            return (
                f"`evalpipe power {name}` says what a proof would take. To accept a larger drop instead, raise "
                f"gate.{'delta_group' if reason.group else 'delta'} in evalpipe.yaml."
            )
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
        case "shadow":
            return "mend it and give it a new version."
        case "budget":
            return "make it faster or cheaper, or raise the budget under gate in evalpipe.yaml."
        case "unqualified_judge":
            return "do as the reason says; `evalpipe qualify JUDGE` shows where a judge stands against people's labels."
        case _ if not result.items:
            return "do as the reason says, and run this again."
        case _:
            return "supply what is missing and run this again; nothing is paid for twice."


def _wants_more_pairs(reason: Reason, result: GateResult) -> bool:
    """Whether the reason is that of a cell whose items ran out before the proof that it needs."""
    return any(
        (cell.dimension, cell.group, cell.status) == (reason.dimension, reason.group, "within_noise")
        and is_unproven(cell)
        and bool(cell.delta or cell.items_to_prove)
        for cell in (*result.cells, *(result.floor.cells if result.floor else ()))
    )
