"""A candidate on live traffic. With no new logs, the verdict that stands is given again and no look is drawn."""

from pathlib import Path

from evalpipe.calls.spending import CostEstimate, Paid, Spending
from evalpipe.calls.usage import CallUsage
from evalpipe.pipeline.commands import task_set
from evalpipe.report.own_files import HTML_REPORT
from evalpipe.shadow.result import ShadowResult
from evalpipe.shadow.run import shadow as step
from evalpipe.store.workspace import Workspace


def shadow(
    workspace: Workspace,
    candidate: str,
    baseline: str | None = None,
    judge_name: str | None = None,
    *,
    html: Path | None = None,
    dry_run: bool = False,
    max_cost: float | None = None,
) -> Paid[ShadowResult] | CostEstimate:
    if html:
        HTML_REPORT.require_replaceable(html)
    shadow_run, limit = step.watch(workspace, candidate, baseline, judge_name), step.limit_of(workspace, max_cost)
    task_set.ingest(workspace)
    if dry_run:
        return CostEstimate.of(shadow_run.estimate())
    if result := shadow_run.stored_result():
        spending = Spending.nothing(result.outputs + result.judgments)
    else:
        from evalpipe.pipeline import runs

        result = runs.shadow(workspace, candidate, baseline, judge_name, usage := CallUsage(limit=limit))
        spending = Spending.of(usage)
    if html:
        from evalpipe.report.run import report

        report.write_shadow(workspace, result, html)
    return Paid(result, spending)
