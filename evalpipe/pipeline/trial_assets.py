"""From a system to a decision, on the grid of judge by trial."""

import re

import dagster as dg

from evalpipe.checks.run import check_results
from evalpipe.checks.summary import CheckSummary
from evalpipe.config.project import ANSWERED, NO_SECRET
from evalpipe.gate.result import GateResult
from evalpipe.gate.run import decisions, scoring, steps
from evalpipe.identity import digest
from evalpipe.pipeline import verdicts
from evalpipe.pipeline.cells import UPSTREAM
from evalpipe.pipeline.grid_runs import GridRun
from evalpipe.pipeline.partitions import grid
from evalpipe.pipeline.reporting import materialization
from evalpipe.pipeline.specs import Events, table_spec, table_version
from evalpipe.privacy.quoted_examples import without_quote
from evalpipe.releases.run import backfill
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.tasksets.run import outcomes

OF_STORED_OUTPUTS = "backfilled"
"""The entry in the metadata of `scores` that is true if the run judged stored outputs and called no system."""


def _spec(table: str, group: str = "evaluation") -> dg.AssetSpec:
    return table_spec(table, group, UPSTREAM[table], grid)


@dg.multi_asset(specs=[table_spec("sealed_openings", "task_set", ["items"], grid)])
def sealed_openings(gate: dg.ResourceParam[GridRun]) -> Events:
    with gate.launch.step():
        _ = gate.trial
    release = gate.release or "none: the seal stays shut"
    yield dg.MaterializeResult(metadata={"release": release}, data_version=dg.DataVersion(digest(release)))


@dg.multi_asset(name="outputs", specs=[_spec("systems"), _spec("outputs")])
def run_system(gate: dg.ResourceParam[GridRun]) -> Events:
    with gate.launch.step():
        scoring.validate(gate.trial)
        outcomes.run(gate.launch.workspace)
        # A pairwise comparison reads the first repeat alone.
        is_pairwise = gate.selects("pairwise_verdicts") and not gate.selects("check_results")
        for draw in [gate.trial] if is_pairwise else gate.trial.draws:
            outputs.run(draw, gate.launch.call_usage)
        results = [gate.cell.contents(table).as_result() for table in ("systems", "outputs")]
    yield from results


def run_checks(workspace: Workspace) -> dg.AssetsDefinition:
    """Each configured check is an asset check. In a gate, a failed one stops the run before anything more is paid."""
    names = map(_asset_check_name, [ANSWERED, NO_SECRET, *workspace.config.named_checks])
    specs = [dg.AssetCheckSpec(name, asset="check_results", blocking=True, partitions_def=grid) for name in names]

    @dg.multi_asset(name="check_results", specs=[_spec("check_results")], check_specs=specs)
    def checked(context: dg.AssetExecutionContext, gate: dg.ResourceParam[GridRun]) -> Events:
        with gate.launch.step():
            summaries = check_results.run(gate.trial, *map(outputs.load, gate.trial.draws))
            contents = gate.cell.contents("check_results")
        yield contents.as_result()
        if gate.decides and any(summary.blocks for summary in summaries):
            # Dagster runs no step after a failed check, and a block is a decision too.
            answer = _decide(context, gate)
            decision = verdicts.decision_contents(gate.cell, answer)
            context.log_event(materialization(context.instance, gate.cell, decision))
            context.log_event(verdicts.promoted_evaluation(gate.cell, answer))
        # A run that is to give scores and no verdict goes on past a failed check.
        may_block = gate.decides or not (gate.selects("scores") or gate.is_backfill)
        yield from (_check_result(summary, may_block) for summary in summaries)
        if all(summary.name != NO_SECRET for summary in summaries):
            yield dg.AssetCheckResult(check_name=NO_SECRET, passed=True)

    return checked


@dg.asset(deps=UPSTREAM["baseline_outputs"], group_name="evaluation", partitions_def=grid)
def baseline_outputs(gate: dg.ResourceParam[GridRun]) -> dg.MaterializeResult[None]:
    """The rows of `outputs` for the baseline and the floor. They are paid for only once the checks have passed."""
    if gate.is_backfill:
        return dg.MaterializeResult(metadata={"baseline": "none: a backfill calls no system"})
    with gate.launch.step():
        steps.run_baselines(gate.request, gate.launch.call_usage)
        version = _version_of_compared(gate, "outputs")
    return dg.MaterializeResult(metadata={"baseline": gate.request.baseline.system.name}, data_version=version)


@dg.multi_asset(
    name="scores",
    specs=[_spec("judges").replace_attributes(skippable=True), _spec("scores").replace_attributes(skippable=True)],
    can_subset=True,
)
def run_judge(context: dg.AssetExecutionContext, gate: dg.ResourceParam[GridRun]) -> Events:
    """In a run that calls no system this is a backfill, which judges the outputs that are stored."""
    usage = gate.launch.call_usage
    with gate.launch.step():
        trial, judge = gate.trial, gate.judge
    if gate.selects("judges"):
        yield gate.cell.contents("judges").as_result()
    if not gate.selects("scores"):
        return
    is_backfill = gate.is_backfill or not (gate.decides or gate.selects("outputs"))
    with gate.launch.step():
        if gate.decides:
            steps.judge(gate.request, usage)
        elif is_backfill:
            stored = backfill.as_stored(trial, backfill.opened_pairs(trial.workspace))
            scoring.judge_trials(outputs.stored_draws(stored), judge, usage)
        else:
            scoring.judge_trials(trial.draws, judge, usage)
        contents = gate.cell.contents("scores")
    context.add_asset_metadata({OF_STORED_OUTPUTS: is_backfill}, asset_key="scores")
    yield contents.as_result()


@dg.asset(deps=UPSTREAM["reserve_scores"], group_name="evaluation", partitions_def=grid)
def reserve_scores(gate: dg.ResourceParam[GridRun]) -> dg.MaterializeResult[None]:
    """The further outputs and scores that the verdict needs: rounds on the reserve, and tries of fallen items."""
    with gate.launch.step():
        gate.assessment = steps.judge_in_rounds(gate.request, gate.launch.call_usage)
        return dg.MaterializeResult(data_version=_version_of_compared(gate, "scores"))


def make_decisions() -> dg.AssetsDefinition:
    description = "The verdict is promote. Any other verdict fails the run, as it fails `evalpipe gate`."
    promoted = dg.AssetCheckSpec(
        verdicts.PROMOTED, asset="decisions", blocking=True, partitions_def=grid, description=description
    )

    @dg.multi_asset(name="decisions", specs=[_spec("decisions", "release")], check_specs=[promoted])
    def decide(context: dg.AssetExecutionContext, gate: dg.ResourceParam[GridRun]) -> Events:
        answer = _decide(context, gate)
        yield verdicts.decision_contents(gate.cell, answer).as_result()
        yield verdicts.promoted_result(answer)

    return decide


def _decide(context: dg.AssetExecutionContext, gate: GridRun) -> GateResult:
    with gate.launch.step():
        answer = gate.launch.results["decisions"] = decisions.decide(gate.request, gate.assessment)
    context.log.info(verdicts.headline(answer))
    return answer


def _version_of_compared(gate: GridRun, table: str) -> dg.DataVersion:
    return table_version(gate.launch.workspace, table, [trial.system.system_id for trial in gate.request.trials])


def _asset_check_name(name: str) -> str:
    """Dagster takes only ASCII letters, digits and _. The digest keeps a-b apart from a_b."""
    plain = re.sub(r"\W", "_", name, flags=re.ASCII)
    return name if plain == name else f"{plain}_{digest(name)[:6]}"


def _check_result(summary: CheckSummary, may_block: bool) -> dg.AssetCheckResult:
    examples = "\n".join(map(without_quote, summary.examples))
    return dg.AssetCheckResult(
        check_name=_asset_check_name(summary.name),
        passed=summary.passed,
        severity=dg.AssetCheckSeverity.ERROR if may_block and not summary.warn else dg.AssetCheckSeverity.WARN,
        metadata={"checked": summary.checked, "failed": summary.failed, "examples": examples},
    )
