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
        from evalpipe.report.answer import answer_in_words
        from evalpipe.report.own_files import HTML_REPORT
        from evalpipe.report.run import report as step

        HTML_REPORT.require_replaceable(current.folder / out)
        stored = step.newest(current.workspace, candidate)
        written = step.write(current.workspace, stored, current.folder / out)
        against = "an earlier attempt" if written.baseline == written.candidate else written.baseline
        answer = answer_in_words(written.verdict, stored.result.proven).lower()
        said = f"Wrote {written.file}: {answer}, {written.candidate} against {against}."
        if written.blocked_in_shadow:
            said = f"Wrote {written.file}: block, {written.candidate} in shadow evaluation."
        current.show(written, lambda terminal, _: terminal.say(said))
