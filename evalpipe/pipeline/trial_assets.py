"""From a system to a decision, on the grid of judge by trial."""

import re
from typing import Any

import dagster as dg

from evalpipe.checks.run import check_results
from evalpipe.checks.summary import CheckSummary
from evalpipe.config.project import ANSWERED, NO_SECRET
from evalpipe.gate.run import decisions, scoring
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.identity import digest
from evalpipe.judging.run import scores
from evalpipe.pipeline.cells import ROWS, UPSTREAM, Cell, decision_metadata
from evalpipe.pipeline.launch import BACKFILL_TAG, RELEASE_TAG, Launch, is_gate
from evalpipe.pipeline.partitions import grid, grid_key
from evalpipe.pipeline.specs import Events, table_spec
from evalpipe.privacy.quoted_examples import without_quote
from evalpipe.releases.run import backfill
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.tasksets.run import outcomes


def _spec(table: str, group: str = "evaluation") -> dg.AssetSpec:
    return table_spec(table, group, UPSTREAM[table], grid)


@dg.multi_asset(specs=[table_spec("sealed_openings", "task_set", ["items"], grid)])
def sealed_openings(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step():
        launch.trial(context)
    release = context.run.tags.get(RELEASE_TAG, "none: the seal stays shut")
    yield dg.MaterializeResult(metadata={"release": release}, data_version=dg.DataVersion(release))


@dg.multi_asset(name="outputs", specs=[_spec("systems"), _spec("outputs")])
def run_system(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step():
        trial = launch.trial(context)
        scoring.validate(trial)
        outcomes.run(launch.workspace)
        found = [
            outputs.run(draw, launch.call_usage) for draw in ([trial] if context.job_name == "compare" else trial.draws)
        ]
    yield _cell(context, launch).result("systems")
    yield _cell(context, launch).result("outputs", {ROWS: sum(map(len, found))})


def run_checks(workspace: Workspace) -> dg.AssetsDefinition:
    """Each configured check is an asset check. In a gate, a failed one stops the run before a judge is paid."""
    names = map(_asset_check_name, [ANSWERED, NO_SECRET, *workspace.config.named_checks])
    specs = [dg.AssetCheckSpec(name, asset="check_results", blocking=True, partitions_def=grid) for name in names]

    @dg.multi_asset(name="check_results", specs=[_spec("check_results")], check_specs=specs)
    def checked(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
        with launch.step():
            trial = launch.trial(context)
            summaries = check_results.run(trial, *map(outputs.load, trial.draws))
        yield _cell(context, launch).result("check_results", {ROWS: sum(one.checked for one in summaries)})
        if is_gate(context) and any(one.blocks for one in summaries):
            # Nothing downstream of a failed check runs, and a block is a decision too.
            context.log_event(_cell(context, launch).event("decisions", _decide(context, launch)))
        deciding = is_gate(context) or context.job_name == "check"
        yield from (_check_result(one, deciding) for one in summaries)
        if all(summary.name != NO_SECRET for summary in summaries):
            yield dg.AssetCheckResult(check_name=NO_SECRET, passed=True)

    return checked


@dg.multi_asset(
    name="scores",
    specs=[_spec("judges").replace_attributes(skippable=True), _spec("scores").replace_attributes(skippable=True)],
    can_subset=True,
)
def run_judge(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    """Outside `score` and a gate this is a backfill: it judges the outputs that are stored."""
    with launch.step():
        trial, judge = launch.trial(context), launch.judge(context)
    cell, selected = _cell(context, launch), {key.to_user_string() for key in context.selected_asset_keys}
    if "judges" in selected:
        yield cell.result("judges")
    if "scores" not in selected:
        return
    with launch.step():
        if is_gate(context):
            decisions.judge_both(request := launch.request(context), launch.call_usage)
            _show_others(context, request)
            draws = [draw for draw in request.draws if draw.system == trial.system]
        else:
            draws = trial.draws
            if context.job_name != "score" or BACKFILL_TAG in context.run.tags:
                draws = outputs.stored_draws(backfill.as_stored(trial, backfill.opened_pairs(launch.workspace)))
            scoring.judge_trials(draws, judge, launch.call_usage)
        sheets = scores.batches_of(draws, judge) if judge else []
    cell.show(context, "systems", "outputs", "judges")
    missing = sum(len(sheet.unscored) for sheet in sheets)
    yield cell.result("scores", {ROWS: sum(len(sheet.cases) for sheet in sheets) - missing, "missing": missing})


def _show_others(context: dg.AssetExecutionContext, request: GateRequest) -> None:
    """The baseline and the floor, and every system under a panel's second judge."""
    for judge in request.panel.judges if request.panel else ():
        for trial in request.trials:
            scored = trial.task_set.read("scores", trial.system.system_id)
            count = scored.filter(set_version=trial.task_set.version, judge_version=judge.version)["score"].count()
            if count and (key := grid_key(trial, judge)) != context.partition_key:
                cell = Cell(context.instance, key, trial.system)
                cell.show(context, "systems", "outputs", "judges")
                context.log_event(cell.event("scores", {ROWS: count}))


@dg.multi_asset(name="decisions", specs=[_spec("decisions", "release")])
def decide(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    metadata = _decide(context, launch)
    yield _cell(context, launch).result("decisions", metadata)


def _decide(context: dg.AssetExecutionContext, launch: Launch) -> dict[str, Any]:
    with launch.step():
        answer = launch.results["decisions"] = decisions.run(launch.request(context))
    return decision_metadata(answer)


def _cell(context: dg.AssetExecutionContext, launch: Launch) -> Cell:
    return Cell(context.instance, context.multi_partition_key, launch.trial(context).system)


def _asset_check_name(name: str) -> str:
    """Dagster takes only ASCII letters, digits and _. The digest keeps a-b apart from a_b."""
    plain = re.sub(r"\W", "_", name, flags=re.ASCII)
    return name if plain == name else f"{plain}_{digest(name)[:6]}"


def _check_result(summary: CheckSummary, gating: bool) -> dg.AssetCheckResult:
    examples = "\n".join(map(without_quote, summary.examples))
    return dg.AssetCheckResult(
        check_name=_asset_check_name(summary.name),
        passed=summary.passed,
        severity=dg.AssetCheckSeverity.ERROR if gating and not summary.warn else dg.AssetCheckSeverity.WARN,
        metadata={"checked": summary.checked, "failed": summary.failed, "examples": examples},
    )
