"""Serves each rater's page. A reply to an answer is sent only after the answer is on disk."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from evalpipe.display.html import STYLESHEET
from evalpipe.errors import EvalpipeError
from evalpipe.labelling.access import Access
from evalpipe.labelling.listening import listening
from evalpipe.labelling.page_state import PageSheet, Progress
from evalpipe.labelling.run.labelling_session import LabellingSession
from evalpipe.labels.note import Mark
from evalpipe.labels.raters import person_of
from evalpipe.results import as_json

_FILES = Path(__file__).parents[1]
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_NEEDS_LINK = "Open the link that `evalpipe label` printed for you. Its token changes whenever that command starts."


class _Output(BaseModel):
    id: str


class _Answer(_Output):
    dimension: str
    label: str | None
    answer: str | None = Field(None, pattern="^[0-9a-f]{32}$")


class _Note(_Output):
    dimension: str | None = None
    mark: Mark | None = None
    note: str


class _Undo(BaseModel):
    answer: str


class _Sheet(BaseModel):
    sheet: str


@asynccontextmanager
async def serving(sessions: Mapping[str, LabellingSession], access: Access, port: int) -> AsyncIterator[dict[str, str]]:
    """Serve the page, and yield each rater's link. Port 0 takes any free port."""
    async with listening(_routes(sessions, access), access, port, _POLICY) as bound:
        yield {rater: access.link(rater, bound) for rater in sessions}


def _routes(sessions: Mapping[str, LabellingSession], access: Access) -> list[web.RouteDef]:
    raters = {person_of(rater): rater for rater in sessions}
    locks = {rater: asyncio.Lock() for rater in sessions}

    async def start(_: web.Request) -> web.Response:
        if len(sessions) == 1 and not access.tokens:
            raise web.HTTPFound(f"/{next(iter(sessions))}/")
        return web.Response(text="Open the link that `evalpipe label` printed for you.")

    async def file(request: web.Request) -> web.FileResponse:
        name = request.match_info.get("file", "page.html")
        return web.FileResponse(STYLESHEET if name == STYLESHEET.name else _FILES / name)

    async def act(request: web.Request) -> web.Response:
        rater = raters.get(person_of(request.match_info["rater"]))
        if rater is None or not access.admits(rater, request.headers.get("Authorization", "")):
            return _error(403, _NEEDS_LINK)
        body = await request.read()
        try:
            async with locks[rater]:
                state = await asyncio.to_thread(_perform, sessions[rater], request.match_info["action"], body)
            return web.json_response(as_json(state))
        except ValidationError:
            return _error(400, "That request is not one that the page makes. Reload the page.")
        except EvalpipeError as error:
            return _error(409, str(error))
        except OSError as error:
            return _error(500, f"The store cannot be used: {error.strerror}. Put that right, and try again.")

    return [
        web.get("/", start),
        web.get("/{rater}/", file),
        web.get(r"/{rater}/{file:page\.js|page\.css|display\.css}", file),
        web.post("/{rater}/{action:sheet|next|open|answer|note|undo|reveal}", act),
    ]


def _perform(session: LabellingSession, action: str, body: bytes) -> PageSheet | Progress:
    match action:
        case "answer":
            given = _Answer.model_validate_json(body)
            return session.answer(given.id, given.dimension, given.label, given.answer)
        case "note":
            written = _Note.model_validate_json(body)
            return session.note(written.id, written.note, mark=written.mark, dimension=written.dimension)
        case "open":
            return session.earlier_sheet(_Sheet.model_validate_json(body).sheet)
        case "undo":
            return session.undo(_Undo.model_validate_json(body).answer)
        case "reveal":
            return session.reveal(_Output.model_validate_json(body).id)
        case "next":
            return session.next_sheet()
        case _:
            return session.sheet()


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)
