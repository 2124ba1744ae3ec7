"""The command that picks one among several candidates."""

from typing import Annotated

import typer

from evalpipe.cli.evaluate import Baseline, Delta, DeltaGroup, JudgeName
from evalpipe.cli.session import STATUS, AsJson, DryRun, Folder, MaxCost, session


def choose(
    context: typer.Context,
    candidates: Annotated[
        list[str], typer.Argument(metavar="CANDIDATE...", help="Systems in evalpipe.yaml. One may list several models.")
    ],
    by: Annotated[
        str, typer.Option(metavar="WHAT", help="What to prefer: cost, latency, or a dimension's score.")
    ] = "cost",
    baseline: Baseline = None,
    judge_name: JudgeName = None,
    delta: Delta = None,
    delta_group: DeltaGroup = None,
    dry_run: DryRun = False,
    max_cost: MaxCost = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Pick the cheapest candidate that is shown to be no worse than the baseline.

    Cost, latency and scores are measured on the core and weighted by traffic. A tie goes to the cheaper candidate, and
    then to the one that was named first. The exit status is 0 if one is chosen, 1 if all are blocked, and otherwise 3.

    In `--dry-run`, the likely calls are those of one gate of a sound candidate, and the largest those of a gate for
    each. One `--max-cost` covers all the candidates.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.calls.spending import CostEstimate
        from evalpipe.pipeline.commands import choosing
        from evalpipe.report.choice import print_choice, print_choice_estimate

        workspace = current.workspace.with_deltas(delta, delta_group)
        result = choosing.choose(workspace, candidates, by, baseline, judge_name, dry_run=dry_run, max_cost=max_cost)
        if isinstance(result, CostEstimate):
            current.show(result, print_choice_estimate)
            return
        current.show(result, print_choice)
    raise typer.Exit(STATUS[result.result.verdict])
