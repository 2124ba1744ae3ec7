"""A candidate on live traffic. With no new logs, the verdict that stands is given again and no look is spent."""

from pathlib import Path
from typing import Any

from evalpipe.calls.usage import CallUsage
from evalpipe.config.project import Project
from evalpipe.pipeline.commands import task_set
from evalpipe.pipeline.commands.spending import estimated, with_calls
from evalpipe.report.own_files import HTML_REPORT
from evalpipe.shadow.run import shadow as step


def shadow(
    project: Project,
    candidate: str,
    baseline: str | None = None,
    judge_name: str | None = None,
    *,
    html: Path | None = None,
    dry_run: bool = False,
    max_cost: float | None = None,
) -> dict[str, Any]:
    if html:
        HTML_REPORT.require_replaceable(html)
    watch, limit = step.watch(project, candidate, baseline, judge_name), step.limit_of(project, max_cost)
    task_set.ingest(project)
    if dry_run:
        return estimated(watch.estimate())
    answer, call_usage = watch.answered(), None
    if answer is None:
        from evalpipe.pipeline import runs

        answer = runs.shadow(project, candidate, baseline, judge_name, call_usage := CallUsage(limit=limit))
    if html:
        from evalpipe.report.run import report

        report.write_shadow(project, answer, html)
    return with_calls(answer, call_usage)
