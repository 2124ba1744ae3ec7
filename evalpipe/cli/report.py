"""The command that writes a decision's page."""

from pathlib import Path
from typing import Annotated

import typer

from evalpipe.cli.session import AsJson, Folder, session


def report(
    context: typer.Context,
    candidate: Annotated[
        str | None,
        typer.Argument(metavar="[CANDIDATE]", help="A system, release tag or decision_id. Default: the last decision."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write it.")] = Path("report.html"),
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Write a decision's report: one HTML file that loads nothing."""
    with session(context, folder, as_json) as current:
        from evalpipe.report.own_files import HTML_REPORT
        from evalpipe.report.run import report as step

        HTML_REPORT.require_replaceable(current.folder / out)
        written = step.write(current.workspace, step.newest(current.workspace, candidate), current.folder / out)
        against = "an earlier attempt" if written.baseline == written.candidate else written.baseline
        said = f"Wrote {written.file}: {written.verdict}, {written.candidate} against {against}."
        said += " Shadow evaluation has blocked it." if written.blocked_in_shadow else ""
        current.show(written, lambda terminal, _: terminal.say(said))
