"""A new judge on what is stored."""

from typing import Annotated

import typer

from evalpipe.cli.session import AsJson, DryRun, Folder, MaxCost, session


def backfill(
    context: typer.Context,
    judge: Annotated[str, typer.Argument(metavar="JUDGE", help="A judge in evalpipe.yaml.")],
    batch: Annotated[
        bool, typer.Option("--batch", help="Use the provider's batch API: half the price, and up to a day's wait.")
    ] = False,
    dry_run: DryRun = False,
    max_cost: MaxCost = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Score the stored outputs with a new judge, and show the verdicts it would change.

    No system is called, no decision is recorded, and the default baseline does not move. Sealed outputs are judged only
    where a release compared them. Each past comparison is decided again under its own settings, as if the new judge
    were qualified. A block that no judge had a part in stands. The verdict is `unknown` if too few outputs
    are scored, or if they fail today's checks.

    `--batch` works with `openai` and `anthropic`. The command waits, and if it is stopped, the same command collects
    the batch. Only this machine's `.evalpipe/journal.sqlite` knows of a batch, so keep that file. Until the batch is
    collected, a command that needs one of its calls stops, so as not to pay twice. A batch does not use the prompt
    cache, so with long items compare the two dry runs.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.pipeline.commands import backfilling
        from evalpipe.report.backfill import print_backfill
        from evalpipe.report.spending import print_estimate

        result = backfilling.backfill(current.workspace, judge, batch=batch, dry_run=dry_run, max_cost=max_cost)
        current.show(result, print_estimate if dry_run else print_backfill)
