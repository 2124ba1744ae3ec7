"""Prints what a proof would cost and where the logs fall short, or with predictions what the gate can detect."""

import math
from collections.abc import Sequence

from evalpipe.errors import either
from evalpipe.gate.decision import PowerCell
from evalpipe.gate.power import NEARLY_ALWAYS, ProofCell
from evalpipe.gate.reasons import as_drop
from evalpipe.gate.run.power import PowerResult, Proof, Rotation
from evalpipe.report.cells import figure, group_name, print_grid
from evalpipe.report.spending import print_foreseen, print_guessed
from evalpipe.report.terminal import Styled, Terminal, number
from evalpipe.wording import PER, counted

_MOST_SHOWN = 8


def print_power(terminal: Terminal, result: PowerResult) -> None:
    if result.proof:
        _print_proof(terminal, result, result.proof, [cell for cell in result.cells if isinstance(cell, ProofCell)])
    else:
        _print_detectable(terminal, result)
    terminal.say()
    if result.systems:
        terminal.say(f"Scores seen: {' and '.join(result.systems)}.", "dim")
    by_assumption: dict[str, list[str]] = {}
    for dimension, assumption in result.assumptions.items():
        by_assumption.setdefault(assumption, []).append(dimension)
    for assumption, dimensions in by_assumption.items():
        terminal.say(f"{', '.join(dimensions)}: {assumption}", "dim")
    print_guessed(terminal, result.guessed)


def _print_proof(terminal: Terminal, result: PowerResult, proof: Proof, cells: Sequence[ProofCell]) -> None:
    groups = len({cell.group for cell in cells if cell.scope != "overall"})
    in_groups = f"in each of {groups:,} groups" if groups > 1 else "in one group"
    tolerances = {"overall" if cell.scope == "overall" else in_groups: cell.tolerance for cell in cells}
    limits = " and ".join(f"{as_drop(tolerance)} {place}" for place, tolerance in tolerances.items())
    repeats = f", with {result.repeats} repeats" if result.repeats > 1 else ""
    terminal.line(
        (
            f"A candidate that is no worse than {result.baseline} is shown to be within {limits} {_how_often(proof)}",
            "bold",
        ),
        f". On task set {result.task_set}, a new one like {result.candidate}{repeats} takes:\n",
    )
    print_foreseen(terminal, {"likely": proof.likely, "largest": proof.largest})
    if short := [cell for cell in cells if cell.items_needed]:
        _print_short(terminal, short, result.requests)
    elif proof.proven >= NEARLY_ALWAYS:
        terminal.say("\nThe set holds enough.")
    for note in result.notes:
        terminal.say(note, "yellow")
    if result.after_rotate:
        _print_rotation(terminal, result.after_rotate)


def _print_short(terminal: Terminal, short: Sequence[ProofCell], requests: int) -> None:
    """Each group is named once, with the dimension that needs the most traffic."""
    by_group: dict[str, ProofCell] = {}
    for cell in sorted(short, key=lambda cell: (cell.scope != "overall", -(cell.items_needed or 0) / cell.items)):
        by_group.setdefault(group_name(cell), cell)
    terminal.say(f"\nThese queues are too short. The set was drawn from {counted(requests, 'request')}.\n")
    rows = [
        [name, cell.dimension, f"{cell.items:,}", f"{cell.proven:.0%}", as_drop(cell.bound)]
        + [_rounded_up(needed) for needed in (cell.items_needed, cell.requests_needed)]
        for name, cell in by_group.items()
    ]
    header = ["", "dimension", "pairs", "shown", "likely bound", "pairs needed", "requests needed"]
    terminal.table(header, rows[:_MOST_SHOWN], numeric=range(2, 7))
    if rows[_MOST_SHOWN:]:
        terminal.say(f"  and {counted(len(rows) - _MOST_SHOWN, 'more group')}; --json has each.", "dim")
    terminal.say()


def _rounded_up(count: int | None) -> str:
    """Two digits, and never fewer than are needed.

    >>> _rounded_up(503), _rounded_up(42), _rounded_up(None)
    ('510', '42', '-')
    """
    unit = 10 ** max(len(str(count)) - 2, 0)
    return number(count and math.ceil(count / unit) * unit, ",")


def _print_rotation(terminal: Terminal, rotation: Rotation) -> None:
    settings = either((f"`{key}: {value}`" for key, value in rotation.settings.items()), "and")
    step = f"Set {settings}, and run" if rotation.settings else "Run"
    terminal.line((f"{step} `evalpipe rotate`.", "bold"), f" It is then shown {_how_often(rotation.proof)}:\n")
    print_foreseen(terminal, {"likely": rotation.proof.likely, "largest": rotation.proof.largest})
    if rotation.still_short:
        named = rotation.still_short[:_MOST_SHOWN] + ["others"] * bool(rotation.still_short[_MOST_SHOWN:])
        terminal.say(f"\nStill too short after that: {either(named, 'and')}.", "yellow")


def _how_often(proof: Proof) -> str:
    """A few dozen rehearsals tell no more than this."""
    if proof.proven >= NEARLY_ALWAYS:
        return "nearly always"
    tenths = round(proof.proven * 10)
    return f"about {counted(tenths, 'time')} in 10" if tenths else "hardly ever"


def _print_detectable(terminal: Terminal, result: PowerResult) -> None:
    terminal.line(
        (f"The smallest rise in cost {PER} that is blocked four times in five", "bold"),
        f", on task set {result.task_set}.\n",
    )
    print_grid(terminal, [cell for cell in result.cells if isinstance(cell, PowerCell)], _detectable)
    terminal.say(
        "In brackets: a wanted rise, and the items that the group needs for it. "
        "--delta and --delta-group set it, as a share of the cost of getting every prediction wrong.",
        "dim",
    )


def _detectable(cell: PowerCell) -> Styled:
    needed = f" ({figure(cell, cell.delta)}: {number(cell.items_needed, ',')})"
    if not cell.gated:
        return f"not gated{needed}", "dim"
    return ("none" if cell.detectable is None else figure(cell, cell.detectable)) + needed
