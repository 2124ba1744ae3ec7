"""From a system to a decision, on the grid of judge by trial."""

from typing import Any

import dagster as dg

from evalpipe.checks.summary import CheckSummary
from evalpipe.config.project import ANSWERED, Project
from evalpipe.pipeline.launch import RELEASE_TAG, Launch, is_gate
from evalpipe.pipeline.partitions import grid
from evalpipe.pipeline.specs import Events, table_spec
from evalpipe.steps import check_results, decisions, outputs, scoring


@dg.multi_asset(specs=[table_spec("sealed_openings", "release", ["items"], grid)])
def sealed_openings(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step():
        launch.trial(context)
    yield dg.MaterializeResult(metadata={"release": context.run.tags.get(RELEASE_TAG, "none: the seal stays shut")})


@dg.multi_asset(
    name="outputs",
    specs=[
        table_spec("systems", "evaluation", [], grid),
        table_spec("outputs", "evaluation", ["items", "systems", "sealed_openings"], grid),
    ],
)
def run_system(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step():
        trial = launch.trial(context)
        scoring.validate(trial)
        found = outputs.run(trial, launch.tally)
    system = {"system_id": trial.system.system_id, **trial.system.elements}
    yield dg.MaterializeResult(asset_key="systems", metadata=system)
    yield dg.MaterializeResult(asset_key="outputs", metadata={"dagster/partition_row_count": len(found), **system})


def run_checks(project: Project) -> dg.AssetsDefinition:
    """Each configured check is an asset check. In a gate, a failed one stops the run before a judge is paid."""
    names = [ANSWERED, *project.config.named_checks]
    specs = [dg.AssetCheckSpec(name, asset="check_results", blocking=True, partitions_def=grid) for name in names]

    @dg.multi_asset(
        name="check_results", specs=[table_spec("check_results", "evaluation", ["outputs"], grid)], check_specs=specs
    )
    def checked(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
        with launch.step():
            trial = launch.trial(context)
            summaries = check_results.run(trial, outputs.load(trial))
        yield dg.MaterializeResult(metadata={"dagster/partition_row_count": sum(one.checked for one in summaries)})
        if is_gate(context) and any(one.blocks for one in summaries):
            # Nothing downstream of a failed check runs, and a block is a decision too.
            metadata = _decide(context, launch)
            context.log_event(dg.AssetMaterialization("decisions", partition=context.partition_key, metadata=metadata))
        deciding = is_gate(context) or context.job_name == "check"
        yield from (_check_result(one, deciding) for one in summaries)

    return checked


@dg.multi_asset(
    name="scores",
    specs=[
        table_spec("judges", "evaluation", [], grid),
        table_spec("scores", "evaluation", ["outputs", "check_results", "judges"], grid),
    ],
)
def run_judge(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step():
        trial, judge = launch.trial(context), launch.judge(context)
        if is_gate(context):
            decisions.judge_both(launch.question(context), launch.tally)
        else:
            scoring.judge_trials([trial], judge, launch.tally)
    judge_version = {"judge_version": judge.version if judge else "none"}
    yield dg.MaterializeResult(asset_key="judges", metadata=judge_version)
    yield dg.MaterializeResult(asset_key="scores", metadata={**trial.system.elements, **judge_version})


@dg.multi_asset(
    name="decisions", specs=[table_spec("decisions", "release", ["scores", "check_results", "qualifications"], grid)]
)
def decide(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    yield dg.MaterializeResult(metadata=_decide(context, launch))


def _decide(context: dg.AssetExecutionContext, launch: Launch) -> dict[str, Any]:
    with launch.step():
        answer = launch.results["decisions"] = decisions.run(launch.question(context))
    reasons = "\n".join(reason["message"] for reason in answer["reasons"])
    return {"verdict": answer["verdict"], "baseline": answer["baseline"]["name"], "reasons": reasons}


def _check_result(summary: CheckSummary, gating: bool) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=summary.name,
        passed=summary.passed,
        severity=dg.AssetCheckSeverity.ERROR if gating and not summary.warn else dg.AssetCheckSeverity.WARN,
        metadata={"checked": summary.checked, "failed": summary.failed, "examples": "\n".join(summary.examples)},
    )
