"""What `compare --json` prints: from the store alone, or from a table of verdicts and no project."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from evalpipe.config.project import Config
from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError
from evalpipe.judging.run.model_families import shared_families
from evalpipe.pairwise.bias import Conduct, conduct_of
from evalpipe.pairwise.pair import Pair, judged_pair
from evalpipe.pairwise.run.comparisons import Comparison
from evalpipe.pairwise.run.requests import PREFERENCE, PairwiseComparison
from evalpipe.pairwise.win_rates import win_cells, winner_of
from evalpipe.results import as_json
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import Item
from evalpipe.wording import counted


def summary(found: Comparison) -> dict[str, Any]:
    contest = found.contest
    task_set, judge = contest.task_set, contest.judge
    conduct = {
        name: conduct_of([*filter(None, found.pairs[name])], [*map(found.judged, found.probes(name))])
        for name in contest.side_by_side
    }
    asked = len(found.wanted(probes=False)) + len(found.wanted(probes=True))
    return {
        "a": as_json(contest.trials[0].system.described(judge.version)),
        "b": as_json(contest.trials[1].system.described(judge.version)),
        "task_set": task_set.version,
        "judge": {"name": judge.name, "version": judge.version},
        "items": len(task_set.items),
        "outputs": sum(map(len, found.outputs)),
        "judgments": 2 * asked + sum(len(sheet.cases) for sheet in found.sheets),
        **_standings(task_set.items, task_set.slices, contest.names, found.pairs, conduct, _favoured(contest)),
        "notes": list(_notes(found)),
    }


def of_table(folder: Path, file: str, systems: tuple[str, str], judge: str | None) -> dict[str, Any]:
    """Every pair weighs the same, and nothing is stored."""
    from evalpipe.pairwise.recorded import once_each, read_recorded

    if systems[0] == systems[1]:
        raise EvalpipeError(f"A and B are both {systems[0]}. Name the two systems as the table's winners do.")
    workspace = Workspace(folder.resolve(), Config())
    if not workspace.path(file).exists():
        raise EvalpipeError(f"There is no {file} in {workspace.root}. Give --verdicts the path of a table.")
    verdicts = once_each(read_recorded(workspace, Table(path=[file]), systems, judge))
    ids = list(dict.fromkeys(one.id for one in verdicts.values()))

    def pair(request: str, dimension: str | None) -> Pair | None:
        both = [verdicts.get((request, dimension, first)) for first in systems]
        a_first, b_first = (one.choice if one else None for one in both)
        return judged_pair(a_first, b_first) if any(both) else None

    dimensions = dict.fromkeys(one.dimension for one in verdicts.values())
    pairs = {name or PREFERENCE: [pair(request, name) for request in ids] for name in dimensions}
    conduct = {name: conduct_of([*filter(None, own)]) for name, own in pairs.items()}
    return {
        "a": {"name": systems[0]},
        "b": {"name": systems[1]},
        "task_set": None,
        "judge": {"name": judge or Path(file).name, "version": None},
        "items": len(ids),
        **_standings([Item(request, "", weight=1.0) for request in ids], {}, systems, pairs, conduct),
        "notes": [
            "A table alone has no traffic weights and no lengths. For those, make it a recorded judge of a project.",
            f"Rows with no `first` and `second` are taken to have shown {systems[0]} first in the original order.",
        ],
    }


def _standings(
    items: Sequence[Item],
    slices: Mapping[str, Sequence[str]],
    systems: tuple[str, str],
    pairs: Mapping[str, Sequence[Pair | None]],
    conduct: Mapping[str, Conduct],
    favoured: Mapping[str, Collection[str]] | None = None,
) -> dict[str, Any]:
    dimensions = {}
    cells: list[dict[str, Any]] = []
    for name, own in pairs.items():
        found = win_cells(items, slices, name, own)
        shown = conduct.get(name)
        by_length = shown is not None and any(bias.kind == "prefers_longer" for bias in shown.biases)
        winner, why = winner_of(found[0], systems, prefers_longer=by_length, favoured=(favoured or {}).get(name, ()))
        dimensions[name] = {"winner": winner, "why": why, "judge": shown and asdict(shown)}
        cells += map(asdict, found)
    return {"dimensions": dimensions, "cells": cells}


def _favoured(contest: PairwiseComparison) -> dict[str, list[str]]:
    """By judged dimension, the one system of the judge's own family. If both are, neither gains by it."""
    workspace, judge = contest.workspace, contest.judge
    kin = [trial.system.name for trial in contest.trials if shared_families(workspace, judge, trial.system)]
    return dict.fromkeys(judge.asked, kin) if len(kin) == 1 else {}


def _notes(found: Comparison) -> Iterator[str]:
    contest = found.contest
    for name, own in zip(contest.names, found.outputs, strict=True):
        if failed := len(contest.task_set.items) - sum(output.answered for output in own.values()):
            yield f"{name} has an error, an empty output or none for {counted(failed, 'item')}, which do not count."
    if alone := [name for name in found.matchups if name not in contest.side_by_side]:
        yield f"{', '.join(alone)}: each output is labelled alone and the higher label wins, so order plays no part."
