"""Prints what the gate can detect, and the task set that would detect what is wanted."""

import yaml

from evalpipe.gate.decision import PowerCell
from evalpipe.gate.run.power import PowerResult
from evalpipe.gate.run.sizing import Recommendation
from evalpipe.report.cells import figure, print_grid
from evalpipe.report.terminal import Styled, Terminal, dollars, number
from evalpipe.results import as_json
from evalpipe.wording import PER, counted


def print_power(terminal: Terminal, result: PowerResult) -> None:
    in_costs = any(cell.stake is not None for cell in result.cells)
    change, unit = ("rise", f" in cost {PER}") if in_costs else ("drop", "")
    terminal.line(
        (f"The smallest {change}{unit} that is blocked four times in five", "bold"),
        f", on task set {result.task_set}.\n",
    )
    print_grid(terminal, result.cells, _detectable)
    scale = ", as a share of the cost of getting every prediction wrong" if in_costs else ""
    terminal.say(
        f"In brackets: a wanted {change}, and the items that the group needs for it. "
        f"--delta and --delta-group set it{scale}.",
        "dim",
    )
    if result.systems:
        each = f", as means of {result.repeats} repeats" if result.repeats > 1 else ""
        terminal.say(f"Scores seen: {' and '.join(result.systems)}{each}.")
    by_assumption: dict[str, list[str]] = {}
    for dimension, assumption in result.assumptions.items():
        by_assumption.setdefault(assumption, []).append(dimension)
    for assumption, dimensions in by_assumption.items():
        terminal.say(f"{', '.join(dimensions)}: {assumption}")
    if result.design:
        _print_design(terminal, result.design)


def _print_design(terminal: Terminal, design: Recommendation) -> None:
    group = "slice" if design.groups == "slices" else "group"
    in_groups = f" and {design.delta_group:g} in every {group}" if design.delta_group else ""
    terminal.line(
        (f"\nThe smallest set found that detects {design.delta:g} overall{in_groups}", "bold"),
        ". Set these in evalpipe.yaml, and run `evalpipe rotate`:\n",
    )
    for line in yaml.safe_dump(
        {"task_set": as_json(design.task_set)}, sort_keys=False, allow_unicode=True
    ).splitlines():
        terminal.say(line)
    calls = design.calls
    terminal.say(
        f"\nIt has {counted(sum(design.open_items.values()), 'open item')}, if the logs hold as many distinct "
        f"inputs. A candidate takes {calls['system']:,} system calls and up to {calls['judge']:,} judge calls; cost "
        f"{dollars(design.cost_usd)}. The baseline takes as many, once."
    )
    for note in design.notes:
        terminal.say(note, "yellow")


def _detectable(cell: PowerCell) -> Styled:
    wanted = f"{cell.delta:g}" if cell.stake is None else figure(cell, cell.delta)
    needed = f" ({wanted}: {number(cell.items_needed, ',')})"
    if not cell.gated:
        return f"not gated{needed}", "dim"
    return ("none" if cell.detectable is None else figure(cell, cell.detectable)) + needed
