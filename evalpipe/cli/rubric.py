"""The command that drafts a rubric from people's notes."""

from typing import Annotated

import typer

from evalpipe.cli.session import AsJson, DryRun, Folder, MaxCost, session

rubric = typer.Typer(help="Help with writing the rubric.", no_args_is_help=True, rich_markup_mode=None)


@rubric.command()
def draft(
    context: typer.Context,
    judge: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose model writes it. Default: gate.judge, or the first.")
    ] = None,
    dry_run: DryRun = False,
    max_cost: MaxCost = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Have a model propose dimensions from people's notes. It prints YAML, and changes no file."""
    with session(context, folder, as_json) as current:
        from evalpipe.labelling.run import rubric_draft
        from evalpipe.report.rubric_draft import print_draft, print_draft_estimate

        if dry_run:
            current.show(rubric_draft.estimate(current.workspace, judge), print_draft_estimate)
        else:
            current.show(rubric_draft.run(current.workspace, judge, max_cost), print_draft)
