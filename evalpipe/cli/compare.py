"""The command that judges two systems side by side."""

from typing import Annotated

import typer

from evalpipe.cli.session import AsJson, DryRun, Folder, MaxCost, session


def compare(
    context: typer.Context,
    a: Annotated[str, typer.Argument(metavar="A", help="The system whose win rate is given.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The other system, or logged.")],
    judge_name: Annotated[
        str | None, typer.Option("--judge", metavar="JUDGE", help="Default: the pairwise judge, else the gate's.")
    ] = None,
    verdicts: Annotated[
        str | None, typer.Option(metavar="FILE", help="Read a table of recorded verdicts. No project is needed.")
    ] = None,
    dry_run: DryRun = False,
    max_cost: MaxCost = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Judge two systems' outputs side by side, in both orders."""
    with session(context, folder, as_json) as current:
        from evalpipe.calls.spending import CostEstimate
        from evalpipe.calls.usage import Estimate
        from evalpipe.pairwise.run import results
        from evalpipe.pipeline.commands import comparing
        from evalpipe.report.comparison import print_comparison, print_paid_comparison
        from evalpipe.report.spending import print_estimate

        if verdicts is not None:
            result = results.of_table(current.folder, verdicts, (a, b), judge_name)
            if dry_run:
                current.show(CostEstimate.of({"system": Estimate(), "judge": Estimate()}), print_estimate)
            else:
                current.show(result, print_comparison)
            return
        compared = comparing.compare(current.workspace, a, b, judge_name, dry_run=dry_run, max_cost=max_cost)
        current.show(compared, print_estimate if dry_run else print_paid_comparison)
