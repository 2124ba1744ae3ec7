"""Scores or gates functions on cases that are in memory, by way of a project that is written for the one call."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, overload

import polars as pl

from evalpipe.api import given_project
from evalpipe.api.given_functions import MODULE, GivenFunctions, name_of
from evalpipe.api.results import Decision, Scores
from evalpipe.checks.options import open_valid_workspace
from evalpipe.checks.run import check_results
from evalpipe.config.project import CONFIG_FILE, LOGGED
from evalpipe.conversations.json_text import as_text
from evalpipe.errors import EvalpipeError
from evalpipe.judging.run import scores
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.pipeline.commands import evaluate as commands
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.run import task_sets

Callee = Callable[..., Any] | str | Mapping[str, Any]
"""A function, a model's name, or the keys that evalpipe.yaml gives a system or a judge."""

_TEXTS = ("system", "id", "input", "reference", "output", "error")
_PLACE = re.compile(rf"{re.escape(CONFIG_FILE)}, line \d+(?: \((.*?)\))?")


class CaseScores(Scores):
    outputs: pl.DataFrame
    """A row for each case, with its output, its failed checks and its scores."""


class CaseDecision(Decision):
    outputs: pl.DataFrame
    """A row for each case and system, with its output, its failed checks and its scores."""


@overload
def evaluate(cases: Any, system: Callee, *, baseline: None = None, **options: Any) -> CaseScores: ...
@overload
def evaluate(cases: Any, system: Callee, *, baseline: Callee, **options: Any) -> CaseDecision: ...
def evaluate(  # type: ignore[misc]
    cases: pl.DataFrame | Iterable[str | Mapping[str, Any]],
    system: Callee,
    *,
    checks: Sequence[Any] = (),
    rubric: Mapping[str, Any] | None = None,
    baseline: Callee | None = None,
    judge: Callee | None = None,
    fields: Mapping[str, str] | None = None,
    gate: Mapping[str, Any] | None = None,
    privacy: Mapping[str, Any] | None = None,
    max_cost: float | None = None,
    keep: str | Path | None = None,
) -> CaseScores | CaseDecision:
    """Score a system on cases, or with `baseline` give a verdict. `cases` is a polars or pandas frame, or a list.

    `checks`, `rubric`, `gate` and `privacy` are the sections of evalpipe.yaml, and `fields` is `cases.fields`.
    A function may stand for a system, a judge, a check or a dimension, and is called afresh each time. No file is left
    behind, unless `keep` names a folder for the store.
    """
    candidate, before = _names(system, baseline)
    systems = {candidate: given_project.callee(system, "system")}
    if baseline is not None:
        systems[before] = given_project.callee(baseline, "baseline")
    functions = GivenFunctions()
    sections = {
        "cases": {"path": given_project.CASES_FILE, "fields": fields},
        "systems": systems,
        "checks": given_project.checks_of(checks),
        "rubric": given_project.rubric_of(rubric),
        "judges": None if judge is None else {"judge": given_project.callee(judge, "judge")},
        "gate": gate,
        "privacy": privacy,
    }
    config = given_project.with_full_paths(functions.named_in(sections))
    lines = given_project.case_lines(cases)
    with given_project.written(config, lines, keep) as folder, functions.importable_from(folder):
        try:
            workspace = open_valid_workspace(folder)
            if judge is None and not all(dimension.is_computed for dimension in workspace.config.rubric.values()):
                raise EvalpipeError("The rubric needs a judge. Pass judge=, as a function or a model's name.")
            result = (
                CaseScores(commands.score(workspace, candidate, None, max_cost=max_cost))
                if baseline is None
                else CaseDecision(commands.gate(workspace, candidate, before, None, None, max_cost=max_cost))
            )
            result.outputs = pl.concat(_outputs(workspace, name) for name in systems)
        except EvalpipeError as error:
            error.args = (_about_arguments(str(error)),)
            raise
    return result


def _names(system: Callee, baseline: Callee | None) -> tuple[str, str]:
    names = name_of(system, "system"), name_of(baseline, "baseline")
    return names if len({*names, LOGGED}) == 3 else ("system", "baseline")


def _about_arguments(message: str) -> str:
    """The caller wrote none of the project's files, so a message names the argument and not a file's line."""
    message = _PLACE.sub(lambda place: place[1] or "The arguments", message).replace(f"{MODULE}:", "")
    message = re.sub(rf"{re.escape(given_project.CASES_FILE)}, (?:line|row) ", "Case ", message)
    return message.replace(given_project.CASES_FILE, "cases").replace(CONFIG_FILE, "the call")


def _outputs(workspace: Workspace, name: str) -> pl.DataFrame:
    """With repeats, a row has the first output and the mean scores. What was not made or judged is null."""
    trial, judge = trial_of(task_sets.load(workspace), name), resolve_judge(workspace, None)
    stored, items = outputs.load(trial), trial.task_set.items
    # A gate does not check its baseline.
    check_results.run(trial, stored)
    failures = check_results.load(trial, stored).filter(~pl.col("passed")).sort("check_name")
    failed = dict(failures.group_by("item_id").agg("check_name").rows())
    rows = []
    for item in items:
        output = stored.get(item.item_id)
        texts = [name, item.request_id, item.input, item.reference, output and output.text, output and output.error]
        shown = [None if text is None else as_text(text) for text in texts]
        rows.append([*shown, failed.get(item.item_id, []) if output else None])
    schema = pl.Schema([*((column, pl.String()) for column in _TEXTS), ("failed_checks", pl.List(pl.String))])
    by_dimension = scores.mean_of(scores.batches_of(trial.draws, judge)) if judge else {}
    return pl.DataFrame(rows, schema, orient="row").with_columns(
        pl.Series(f"score_{dimension}", of_items.values.tolist(), pl.Float64)
        for dimension, of_items in by_dimension.items()
    )
