"""The command that runs the checks alone."""

from typing import Annotated

import typer

from evalpipe.cli.session import STATUS, AsJson, DryRun, Folder, Fresh, MaxCost, session

_STATUS = {"passed": STATUS["promote"], "failed": STATUS["block"], "incomplete": STATUS["inconclusive"]}


def check(
    context: typer.Context,
    system: Annotated[str, typer.Argument(metavar="SYSTEM", help="A system in evalpipe.yaml, or logged.")],
    fresh: Fresh = False,
    dry_run: DryRun = False,
    max_cost: MaxCost = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Run one system and its checks, with no judge. Exit 1 if a check fails, 3 if evidence is missing."""
    with session(context, folder, as_json) as current:
        from evalpipe.calls.spending import CostEstimate
        from evalpipe.pipeline.commands import evaluate
        from evalpipe.report.checks import print_check_run
        from evalpipe.report.spending import print_estimate

        paid = evaluate.check(current.workspace, system, fresh=fresh, dry_run=dry_run, max_cost=max_cost)
        current.show(paid, print_estimate if dry_run else print_check_run)
    raise typer.Exit(0 if isinstance(paid, CostEstimate) else _STATUS[paid.result.result])
