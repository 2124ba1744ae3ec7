"""The command that serves the viewer."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from evalpipe.cli.session import AsJson, Folder, session

if TYPE_CHECKING:
    from evalpipe.report.terminal import Terminal


@dataclass(frozen=True)
class Viewer:
    link: str


def view(
    context: typer.Context,
    judge: Annotated[str | None, typer.Option(metavar="NAME", help="Show this judge's scores.")] = None,
    rater: Annotated[str, typer.Option(metavar="NAME", help="The name that notes are left under.")] = "reader",
    host: Annotated[str, typer.Option(help="On any address but loopback, the link has a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8766,
    token: Annotated[bool, typer.Option("--token", help="Give the link a token on loopback too.")] = False,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Serve pages on which to browse attempts, verdicts and items."""
    with session(context, folder, as_json) as current:
        import asyncio

        from evalpipe.judging.run.judges import resolve_judge
        from evalpipe.labelling.run.label_sheets import SheetRequest
        from evalpipe.viewer.run.server import serving
        from evalpipe.viewer.run.site import Site

        # A name is held to the same rules as on the labelling page, where notes are left too.
        [rater] = SheetRequest([rater], on_page=True, notes=True).named_raters
        # A store that cannot be opened is told of here, and not on every page.
        current.workspace.store.names("systems")
        site = Site(current.workspace.root, judge, rater)
        if judge:
            resolve_judge(current.workspace, judge)

        async def serve() -> None:
            async with serving(site, host, port, token=token) as link:
                current.show(Viewer(link), _print_link)
                current.out.flush()
                await asyncio.Event().wait()

        with suppress(KeyboardInterrupt):
            asyncio.run(serve())


def _print_link(terminal: "Terminal", viewer: Viewer) -> None:
    terminal.line(viewer.link)
    terminal.say("Reload a page to see new runs. Ctrl-C stops the viewer.")
