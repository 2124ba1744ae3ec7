"""Serves the viewer under the labelling page's access rules.

A link's token is in its fragment, which no server sees. The page that refuses a visitor trades it for a cookie.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from yarl import URL

from evalpipe.labelling.access import Access
from evalpipe.labelling.listening import listening
from evalpipe.viewer import pages
from evalpipe.viewer.run.site import Reply, Site, message

_ANYONE = ""
"""The viewer has one link, where the labelling page has one for each rater."""
_NO_FRAMES = "frame-ancestors 'none'"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self'; img-src data:; "
    f"base-uri 'none'; form-action 'self'; {_NO_FRAMES}"
)
_NEEDS_LINK = "Open the link that `evalpipe view` printed. Its token changes whenever that command starts."


@asynccontextmanager
async def serving(site: Site, host: str, port: int, *, token: bool = False) -> AsyncIterator[str]:
    """Serve the viewer, and yield its link. Port 0 takes any free port."""
    access = Access.to(host, [_ANYONE], token=token)
    pages.compile_templates()
    # The first answer imports and builds what every later one uses.
    site.answer(URL("/verdicts"))
    async with listening(_routes(site, access), access, port, _POLICY) as bound:
        yield access.link(_ANYONE, bound)


def _routes(site: Site, access: Access) -> list[web.RouteDef]:
    def cookie_name(request: web.Request) -> str:
        # A browser keeps one set of cookies for all the ports of a host.
        return f"evalpipe-view-{request.url.port}"

    async def enter(request: web.Request) -> web.Response:
        authorization = request.headers.get("Authorization", "")
        response = web.Response(status=204 if access.admits(_ANYONE, authorization) else 403)
        if response.status == 204 and access.tokens:
            response.set_cookie(cookie_name(request), access.tokens[_ANYONE], httponly=True, samesite="Lax")
        return response

    async def page(request: web.Request) -> web.Response:
        if not access.admits(_ANYONE, f"Bearer {request.cookies.get(cookie_name(request), '')}"):
            return _response(message(403, "This viewer needs its link", _NEEDS_LINK))
        form = None
        if request.method == "POST":
            # A browser sends each line break as CR LF.
            form = {name: str(value).replace("\r\n", "\n").strip() for name, value in (await request.post()).items()}
        return _response(await asyncio.to_thread(site.answer, request.rel_url, form))

    async def style(_: web.Request) -> web.Response:
        return web.Response(text=pages.STYLE, content_type="text/css")

    async def script(_: web.Request) -> web.Response:
        return web.Response(text=pages.SCRIPT, content_type="text/javascript")

    return [
        web.get("/viewer.css", style),
        web.get("/viewer.js", script),
        web.post("/enter", enter),
        web.post("/items/{item_id}", page),
        web.get("/{path:.*}", page),
    ]


def _response(reply: Reply) -> web.Response:
    headers = {"Location": reply.location} if reply.location else {}
    headers |= {"Content-Security-Policy": _NO_FRAMES} if reply.is_report else {}
    body = reply.html.encode(errors="replace")
    return web.Response(body=body, status=reply.status, headers=headers, content_type="text/html", charset="utf-8")
