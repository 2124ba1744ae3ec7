"""A candidate on live traffic. With no new logs, the verdict that stands is given again and no look is spent."""

from pathlib import Path
from typing import Any

from evalpipe.calls.spending import CostEstimate
from evalpipe.calls.usage import CallUsage
from evalpipe.pipeline.commands import task_set
from evalpipe.pipeline.commands.spending import with_calls
from evalpipe.report.own_files import HTML_REPORT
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
) -> dict[str, Any] | CostEstimate:
    if html:
        HTML_REPORT.require_replaceable(html)
    watch, limit = step.watch(workspace, candidate, baseline, judge_name), step.limit_of(workspace, max_cost)
    task_set.ingest(workspace)
    if dry_run:
        return CostEstimate.of(watch.estimate())
    answer, call_usage = watch.answered(), None
    if answer is None:
        from evalpipe.pipeline import runs

        answer = runs.shadow(workspace, candidate, baseline, judge_name, call_usage := CallUsage(limit=limit))
    if html:
        from evalpipe.report.run import report

        report.write_shadow(workspace, answer, html)
    return with_calls(answer, call_usage)
