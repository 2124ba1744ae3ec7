"""The command that serves the labelling page."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from evalpipe.cli.session import AsJson, Folder, session
from evalpipe.errors import EvalpipeError

if TYPE_CHECKING:
    from evalpipe.labelling.run.label_sheets import ExportResult, SheetRequest
    from evalpipe.store.workspace import Workspace


def label(
    context: typer.Context,
    raters: Annotated[
        list[str] | None,
        typer.Option("--rater", metavar="NAME", help="Repeat it for each rater. gold adjudicates their disagreements."),
    ] = None,
    notes: Annotated[
        bool, typer.Option("--notes", help="Mark outputs good or bad, and say what is wrong. It needs no rubric.")
    ] = False,
    systems: Annotated[
        list[str] | None, typer.Option("--system", metavar="SYSTEM", help="Default: every system that has outputs.")
    ] = None,
    size: Annotated[int | None, typer.Option(min=1, metavar="N", help="Outputs per sheet. A sample has 50.")] = None,
    review: Annotated[bool, typer.Option("--review", help="Label what a panel's two judges differ on.")] = False,
    host: Annotated[str, typer.Option(help="On any address but loopback, each link has a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    token: Annotated[bool, typer.Option("--token", help="Give each link a token on loopback too.")] = False,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Serve a page on which people label outputs."""
    with session(context, folder, as_json) as current:
        import asyncio

        from evalpipe.labelling.access import Access
        from evalpipe.labelling.run.label_sheets import SheetRequest
        from evalpipe.labelling.run.labelling_session import LabellingSession
        from evalpipe.labelling.run.outstanding import Served, outstanding
        from evalpipe.labelling.run.server import serving
        from evalpipe.labels.raters import each_once
        from evalpipe.report.labelling import print_outstanding, print_served

        if not (raters or notes):
            raise EvalpipeError("Say who is labelling, as in --rater ana --rater ben. --notes alone needs no name.")
        requests = [
            SheetRequest([rater], systems or [], size, review, on_page=True, notes=notes)
            for rater in each_once(raters or ["reader"])
        ]
        sessions = {
            labelling.rater: labelling
            for labelling in (LabellingSession(current.workspace, request, _draw) for request in requests)
        }
        for labelling in sessions.values():
            # Whatever is wrong with the project is told here, and not to a rater.
            labelling.sheet()

        async def serve() -> None:
            async with serving(sessions, Access.to(host, sessions, token=token), port) as links:
                current.show(Served(links, outstanding(current.workspace, requests[0])), print_served)
                current.out.flush()
                await asyncio.Event().wait()

        with suppress(KeyboardInterrupt):
            asyncio.run(serve())
        if not current.as_json:
            print_outstanding(current.terminal, outstanding(current.workspace, requests[0]))


def _draw(workspace: "Workspace", request: "SheetRequest") -> "ExportResult":
    from evalpipe.pipeline import runs

    return runs.export_sheets(workspace, request)
