"""A new judge on what is stored."""

from typing import Annotated

import typer

from evalpipe.cli.session import AsJson, DryRun, Folder, session
from evalpipe.operations.spending import estimated, with_calls


def backfill(
    context: typer.Context,
    judge: Annotated[str, typer.Argument(metavar="JUDGE", help="A judge in evalpipe.yaml.")],
    dry_run: DryRun = False,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Score the stored outputs with a new judge, and show the verdicts it would change."""
    with session(context, folder, as_json) as current:
        from evalpipe.calls.tally import Tally
        from evalpipe.report.backfill import print_backfill
        from evalpipe.report.scores import print_estimate
        from evalpipe.steps.backfill import Backfill, judge_named

        work = Backfill(current.project, judge_named(current.project, judge))
        if dry_run:
            current.show(estimated(work.estimate()), print_estimate)
        elif unfinished := [sheet.trial for sheet in work.unfinished()]:
            from evalpipe.pipeline import runs

            result = runs.backfill(unfinished, work.judge, tally := Tally())
            current.show(with_calls(result, tally), print_backfill)
        else:
            current.show(with_calls(work.summary(), None), print_backfill)
