"""Serves local pages under the rules of `Access`. The labelling page and the viewer both listen through this."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler

from evalpipe.errors import EvalpipeError
from evalpipe.labelling.access import Access


@asynccontextmanager
async def listening(routes: Iterable[web.RouteDef], access: Access, port: int, policy: str) -> AsyncIterator[int]:
    """Serve the routes, and yield the port. `policy` is the content security policy of a reply that has none."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        refusal = access.refusal(request.method, request.headers)
        response = web.json_response({"error": refusal}, status=403) if refusal else await handler(request)
        response.headers.setdefault("Content-Security-Policy", policy)
        response.headers.update({"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"})
        return response

    application = web.Application(middlewares=[guard])
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, access.host, port).start()
        except OSError as error:
            raise EvalpipeError(
                f"The page cannot be served on {access.host}, port {port}: {error.strerror}. "
                "Give another --port or --host."
            ) from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
