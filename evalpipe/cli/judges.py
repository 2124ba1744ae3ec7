"""The commands that lead from people's labels to a qualified judge."""

from typing import TYPE_CHECKING, Annotated

import typer

from evalpipe.cli.session import AsJson, DryRun, Folder, MaxCost, Session, session
from evalpipe.errors import EvalpipeError

if TYPE_CHECKING:
    from evalpipe.store.workspace import Workspace

labels = typer.Typer(help="Sheets for people to label, and label files.", no_args_is_help=True, rich_markup_mode=None)


@labels.command()
def export(
    context: typer.Context,
    raters: Annotated[
        list[str] | None,
        typer.Option("--rater", metavar="NAME", help="Repeat it for each rater. gold gets their disagreements."),
    ] = None,
    systems: Annotated[
        list[str] | None, typer.Option("--system", metavar="SYSTEM", help="Default: every system that has outputs.")
    ] = None,
    size: Annotated[int | None, typer.Option(min=1, metavar="N", help="Outputs per sheet. A sample has 50.")] = None,
    review: Annotated[bool, typer.Option("--review", help="Write what a panel's two judges differ on.")] = False,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Write a blind sheet of outputs for each rater."""
    with session(context, folder, as_json) as current:
        from evalpipe.labelling.run.label_sheets import SheetRequest
        from evalpipe.pipeline import runs
        from evalpipe.report.agreement import print_export

        request = SheetRequest(raters or [], systems or [], size, review)
        current.show(runs.export_sheets(current.workspace, request), print_export)


@labels.command()
def revert(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A label file, from the project's folder.")],
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Take a label file as it is now, and withdraw the labels that it lacks."""
    with session(context, folder, as_json) as current:
        from evalpipe.labels.run import label_files
        from evalpipe.report.agreement import print_reverted

        current.show(label_files.revert(current.workspace, file), print_reverted)


def agreement(
    context: typer.Context,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Label tables, which need no project.")
    ] = None,
    fields: Annotated[
        list[str] | None,
        typer.Option("--field", metavar="OURS=SQL", help="Map a column of FILE, as in --field rater=participant."),
    ] = None,
    dimensions: Annotated[
        list[str] | None, typer.Option("--dimension", metavar="NAME", help="Only this one. It may be repeated.")
    ] = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Measure how far the raters agree with each other."""
    with session(context, folder, as_json) as current:
        from evalpipe.judging.run.agreement import of_files
        from evalpipe.pipeline.commands import judges
        from evalpipe.report.agreement import print_agreement

        if files:
            result = of_files(_project_or_empty(current), files, _mapped(fields or []), dimensions or [])
            current.show(result, print_agreement)
            return
        if fields:
            raise EvalpipeError("--field maps the columns of FILE. For the project's labels, set labels.fields.")
        current.show(judges.agreement(current.workspace, dimensions or []), print_agreement)


_Judge = Annotated[str | None, typer.Argument(metavar="[JUDGE]", help="Default: gate.judge, or the only one.")]


def qualify(
    context: typer.Context,
    judge: _Judge = None,
    dry_run: DryRun = False,
    max_cost: MaxCost = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Hold a judge against the raters, and probe it for bias."""
    with session(context, folder, as_json) as current:
        from evalpipe.pipeline.commands import judges
        from evalpipe.report.qualification import print_qualification
        from evalpipe.report.spending import print_estimate

        result = judges.qualify(current.workspace, judge, dry_run=dry_run, max_cost=max_cost)
        current.show(result, print_estimate if dry_run else print_qualification)


def tune(
    context: typer.Context,
    judge: _Judge = None,
    dry_run: DryRun = False,
    max_cost: MaxCost = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Improve a model judge's prompt on one part of the labels, and test it on the other."""
    with session(context, folder, as_json) as current:
        from evalpipe.pipeline.commands import judges
        from evalpipe.report.spending import print_estimate
        from evalpipe.report.tuning import print_tuning

        result = judges.tune(current.workspace, judge, dry_run=dry_run, max_cost=max_cost)
        current.show(result, print_estimate if dry_run else print_tuning)


def _project_or_empty(current: Session) -> "Workspace":
    """Return the project, whose rubric then applies, or an empty one if the folder has none."""
    from evalpipe.config.project import CONFIG_FILE, Config
    from evalpipe.store.workspace import Workspace

    return (
        current.workspace if (current.folder / CONFIG_FILE).is_file() else Workspace(current.folder.resolve(), Config())
    )


def _mapped(fields: list[str]) -> dict[str, str]:
    pairs = [field.partition("=") for field in fields]
    for name, _, sql in pairs:
        if not (name.strip() and sql.strip()):
            raise EvalpipeError(f'--field "{name}" maps nothing. Write it as in --field rater=participant.')
    return {name.strip(): sql.strip() for name, _, sql in pairs}
