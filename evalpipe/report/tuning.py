"""Prints what tuning a judge gained on the held-out labels, and how to use the result."""

from evalpipe.calls.spending import Paid
from evalpipe.judging.sittings import MOST_ATTEMPTS
from evalpipe.judging.tuning import TunedDimension, TuneResult
from evalpipe.report.agreement import coefficient
from evalpipe.report.spending import print_spending
from evalpipe.report.terminal import Styled, Terminal, span
from evalpipe.wording import counted


def print_tuning(terminal: Terminal, paid: Paid[TuneResult]) -> None:
    result = paid.result
    verdict = ("IMPROVED", "bold green") if result.gained else ("NOTHING GAINED", "bold yellow")
    terminal.line(verdict, f"  {result.judge.name}, on held-out labels\n")
    rows = [[name, *_figures(dimension)] for name, dimension in result.dimensions.items()]
    terminal.table(["", "outputs", "kappa before", "kappa after", "change", ""], rows, (1,))
    terminal.say(
        "Kappa with the raters, with 95% intervals. A gain counts if the change is above 0 throughout.\n", "dim"
    )
    if result.tuned.name != result.judge.name:
        terminal.say(f"The model of {result.tuned.name} did best on the learning part.")
    if result.prompt_file:
        examples = sum(dimension.examples for dimension in result.dimensions.values())
        terminal.say(f"{result.prompt_file} holds the prompt, with {counted(examples, 'new example')}.")
    for name, dimension in result.dimensions.items():
        if dimension.attempt:
            terminal.say(f"{name}: this was attempt {dimension.attempt} of {MOST_ATTEMPTS} on the held-out labels.")
        # The faults of a prompt that is not to be used would read as those of the judge.
        for fault in dimension.faults if result.gained else ():
            terminal.say(f"{name}: {fault.message}")
    print_spending(terminal, paid.spending)
    terminal.line(("Next: ", "bold"), result.next.advice)


def _figures(dimension: TunedDimension) -> list[Styled]:
    kappa = dimension.kappa
    return [
        f"{kappa.outputs:,}",
        f"{coefficient(kappa.before)} ({span(kappa.before_interval, 'z.2f')})",
        f"{coefficient(kappa.after)} ({span(kappa.after_interval, 'z.2f')})",
        span(kappa.change_interval, "+z.2f"),
        ("qualified", "green") if dimension.qualified else ("not qualified", "bold red"),
    ]
