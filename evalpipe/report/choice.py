"""A choice among candidates: who was chosen, one table of them all, and why each of the others is out."""

from collections.abc import Sequence

from evalpipe.calls.spending import CostEstimate, Paid
from evalpipe.gate.choice import COST, LATENCY, Candidate, Choice, Measured, winner
from evalpipe.report.cells import figure
from evalpipe.report.spending import print_estimate, print_spending
from evalpipe.report.terminal import Styled, Terminal, dollars, number
from evalpipe.report.verdict import VERDICT_STYLES, styled_answer


def print_choice(terminal: Terminal, paid: Paid[Choice]) -> None:
    choice, chosen = paid.result, winner(paid.result.candidates)
    answer = ("NONE CHOSEN", VERDICT_STYLES[choice.verdict])
    if chosen:
        answer = ("CHOSEN", "bold green") if chosen.proven else ("CHOSEN (not proven)", "bold cyan")
    who = f"{chosen.name} by" if chosen else "by"
    terminal.line(answer, f"  {who} {choice.by}, against {choice.baseline.name}, on task set {choice.task_set}")
    terminal.say(choice.claim)
    if chosen and chosen.claim:
        terminal.say(chosen.claim)
    terminal.say()
    _print_table(terminal, choice)
    for candidate in (candidate for candidate in choice.candidates if candidate.reason):
        terminal.say(f"- {candidate.name}: {candidate.reason}")
    for note in choice.notes:
        terminal.say(note)
    print_spending(terminal, paid.spending)
    if chosen:
        release = f"`evalpipe gate {chosen.name} --release TAG` tests it on the sealed items too."
        terminal.line(("Next: ", "bold"), release)
    elif gated := [candidate.name for candidate in choice.candidates if candidate.verdict]:
        terminal.line(("Next: ", "bold"), f"`evalpipe report {gated[0]}` shows a candidate's verdict in full.")


def print_choice_estimate(terminal: Terminal, estimate: CostEstimate) -> None:
    print_estimate(terminal, estimate)
    terminal.say("The sure calls put the candidates in order. Likely adds one gate, and largest a whole gate for each.")


def _print_table(terminal: Terminal, choice: Choice) -> None:
    dimensions = list(dict.fromkeys(cell.dimension for candidate in choice.candidates for cell in candidate.cells))
    ranked_by = [] if choice.by in (COST, LATENCY) else [f"{choice.by} on the core"]
    header = ["", "verdict", *ranked_by, *dimensions, "cost per task", "p95 latency"]
    rows: list[list[Styled]] = [
        [
            (candidate.name, "bold" if candidate.name == choice.chosen else ""),
            styled_answer(candidate.verdict, candidate.proven) if candidate.verdict else ("not gated", "dim"),
            *(number(candidate.score) for _ in ranked_by),
            *_scores(candidate, dimensions),
            *_cost_and_latency(candidate),
        ]
        for candidate in choice.candidates
    ]
    blanks = [""] * (len(ranked_by) + len(dimensions))
    rows.append([choice.baseline.name, ("baseline", "dim"), *blanks, *_cost_and_latency(choice.baseline)])
    terminal.table(header, rows, numeric=range(2, len(header)))
    terminal.say()
    if dimensions:
        terminal.say("In brackets is the change from the baseline, on the pairs that each gate needed.", "dim")


def _scores(candidate: Candidate, dimensions: Sequence[str]) -> list[str]:
    shown = {
        cell.dimension: f"{figure(cell, cell.candidate)} ({figure(cell, cell.change, '+')})"
        for cell in candidate.cells
        if cell.items
    }
    return [shown.get(dimension, "-") for dimension in dimensions]


def _cost_and_latency(system: Measured) -> list[str]:
    latency = "unknown" if system.p95_latency_ms is None else f"{system.p95_latency_ms:,.0f} ms"
    return [dollars(system.cost_per_task_usd), latency]
