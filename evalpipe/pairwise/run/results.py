"""Builds the result of `compare`, from the store or from a table of verdicts with no project."""

from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

from evalpipe.config.project import Config
from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError
from evalpipe.judging.run.model_families import shared_families
from evalpipe.judging.run.qualification import JudgeQualification
from evalpipe.pairwise.bias import JudgeBehaviour, behaviour_of
from evalpipe.pairwise.pair import Pair, judged_pair
from evalpipe.pairwise.results import CompareResult, ComparingJudge, DimensionWinner, NamedSystem
from evalpipe.pairwise.run.comparisons import Matchups
from evalpipe.pairwise.run.requests import PREFERENCE, PairwiseComparison
from evalpipe.pairwise.win_rates import WinCell, win_cells, winner_of
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import Item
from evalpipe.wording import counted


def summary(stored: Matchups) -> CompareResult:
    comparison = stored.comparison
    task_set, judge = comparison.task_set, comparison.judge
    behaviour = {
        name: behaviour_of([*filter(None, stored.pairs[name])], [*map(stored.judged, stored.probes(name))])
        for name in comparison.side_by_side
    }
    cells = {name: win_cells(task_set.items, task_set.slices, name, pairs) for name, pairs in stored.pairs.items()}
    favoured, failed = _favoured(comparison), _failed(comparison)
    asked = len(stored.wanted(probes=False)) + len(stored.wanted(probes=True))
    a, b = (trial.system.described(judge.version) for trial in comparison.trials)
    return CompareResult(
        a=a,
        b=b,
        task_set=task_set.version,
        judge=ComparingJudge(judge.name, judge.version),
        items=len(task_set.items),
        outputs=sum(map(len, stored.outputs)),
        judgments=2 * asked + sum(len(batch.cases) for batch in stored.batches),
        dimensions={
            name: _winner(
                overall,
                comparison.names,
                behaviour.get(name),
                favoured if name in judge.asked else (),
                failed=name in failed,
            )
            for name, (overall, *_) in cells.items()
        },
        cells=list(chain(*cells.values())),
        notes=list(_notes(stored)),
    )


def of_table(folder: Path, file: str, systems: tuple[str, str], judge: str | None) -> CompareResult:
    """Compare two systems on a table of verdicts. Every pair weighs the same, and nothing is stored."""
    from evalpipe.pairwise.run.recorded import once_each, read_recorded

    if systems[0] == systems[1]:
        raise EvalpipeError(f"A and B are both {systems[0]}. Name the two systems as the table's winners do.")
    workspace = Workspace(folder.resolve(), Config())
    if not workspace.path(file).exists():
        raise EvalpipeError(f"There is no {file} in {workspace.root}. Give --verdicts the path of a table.")
    verdicts = once_each(read_recorded(workspace, Table(path=[file]), systems, judge))
    ids = list(dict.fromkeys(verdict.id for verdict in verdicts.values()))

    def pair(request: str, dimension: str | None) -> Pair | None:
        both = [verdicts.get((request, dimension, first)) for first in systems]
        a_first, b_first = (verdict.choice if verdict else None for verdict in both)
        return judged_pair(a_first, b_first) if any(both) else None

    dimensions = dict.fromkeys(verdict.dimension for verdict in verdicts.values())
    pairs = {name or PREFERENCE: [pair(request, name) for request in ids] for name in dimensions}
    items = [Item(request, "", weight=1.0) for request in ids]
    cells = {name: win_cells(items, {}, name, pairs[name]) for name in pairs}
    return CompareResult(
        a=NamedSystem(systems[0]),
        b=NamedSystem(systems[1]),
        task_set=None,
        judge=ComparingJudge(judge or Path(file).name, None),
        items=len(ids),
        dimensions={
            name: _winner(overall, systems, behaviour_of([*filter(None, pairs[name])]))
            for name, (overall, *_) in cells.items()
        },
        cells=list(chain(*cells.values())),
        notes=[
            "A table alone has no traffic weights and no lengths. For those, make it a recorded judge of a project.",
            f"Rows with no `first` and `second` are taken to have shown {systems[0]} first in the original order.",
        ],
    )


def _winner(
    overall: WinCell,
    systems: tuple[str, str],
    behaviour: JudgeBehaviour | None,
    favoured: Collection[str] = (),
    *,
    failed: bool = False,
) -> DimensionWinner:
    prefers_longer = behaviour is not None and behaviour.prefers_longer
    winner = winner_of(overall, systems, prefers_longer=prefers_longer, favoured=favoured, failed=failed)
    return DimensionWinner(*winner, behaviour)


def _failed(comparison: PairwiseComparison) -> set[str]:
    """Return the dimensions on which the labels sufficed to examine the judge, and it did not qualify."""
    workspace = comparison.workspace
    config = workspace.config
    has_own_rubric = PREFERENCE not in config.rubric or comparison.judge.asked != [PREFERENCE]
    if not (config.gate.require_qualified_judge and has_own_rubric and workspace.store.names("qualifications")):
        return set()
    examined = JudgeQualification(workspace, comparison.judge)
    reports = {name: examined.report(name) for name in comparison.judge.asked}
    return {
        name for name, report in reports.items() if report and not (report.qualified or examined.people_faults(name))
    }


def _favoured(comparison: PairwiseComparison) -> list[str]:
    """Return the system that alone is of the judge's model family. If both are, neither gains by it."""
    workspace, judge = comparison.workspace, comparison.judge
    names = [trial.system.name for trial in comparison.trials if shared_families(workspace, judge, trial.system)]
    return names if len(names) == 1 else []


def _notes(stored: Matchups) -> Iterator[str]:
    comparison = stored.comparison
    for name, outputs in zip(comparison.names, stored.outputs, strict=True):
        if failed := len(comparison.task_set.items) - sum(output.answered for output in outputs.values()):
            yield f"{name} has an error, an empty output or none for {counted(failed, 'item')}, which do not count."
    if alone := [name for name in stored.by_dimension if name not in comparison.side_by_side]:
        yield f"{', '.join(alone)}: each output is labelled alone and the higher label wins, so order plays no part."
