"""The candidate on live traffic, unserved."""

from pathlib import Path
from typing import Annotated

import typer

from evalpipe.cli.evaluate import JudgeName, Junit, Markdown
from evalpipe.cli.session import STATUS, AsJson, DryRun, Folder, session


def shadow(
    context: typer.Context,
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE", help="A system in evalpipe.yaml.")],
    baseline: Annotated[
        str | None, typer.Option(metavar="SYSTEM", help="Call this one too. Default: what the logs say was served.")
    ] = None,
    judge_name: JudgeName = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the verdict as an HTML page.")] = None,
    junit: Junit = None,
    markdown: Markdown = None,
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="Stop before spending more. Default: shadow.max_cost_usd.")
    ] = None,
    dry_run: DryRun = False,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Try a candidate on the requests since the freeze. Nothing is served."""
    from evalpipe.report.ci_files import for_ci

    with session(context, folder, as_json) as current, for_ci(current.folder, junit, markdown, html) as write_for_ci:
        from evalpipe.calls.spending import CostEstimate
        from evalpipe.pipeline.commands import shadow as operation
        from evalpipe.report.shadow import print_shadow, print_shadow_estimate

        page = html and current.folder / html
        result = operation.shadow(
            current.workspace, candidate, baseline, judge_name, html=page, dry_run=dry_run, max_cost=max_cost
        )
        if isinstance(result, CostEstimate):
            current.show(result, print_shadow_estimate)
            return
        write_for_ci(result.result)
        current.show(result, print_shadow)
    raise typer.Exit(STATUS[result.result.verdict])
