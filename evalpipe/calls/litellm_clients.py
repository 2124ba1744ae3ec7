"""Hooks on LiteLLM's HTTP clients that mark a request as an evaluation, refuse a redirect and limit a reply's size.

LiteLLM follows a redirect with the key in its headers, and no argument of a call stops that for every provider. Its
providers take their client from one of three module settings, so a run supplies all three and puts them back after.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from contextvars import ContextVar
from typing import Any

import httpx

from evalpipe.calls.completion import Refusal
from evalpipe.calls.reply_size import within_limit
from evalpipe.calls.web import EVALUATION_HEADER

IN_OUR_CALL = ContextVar("in_our_call", default=False)
"""The hooks leave alone any request that the users' own code makes meanwhile."""


def guard_clients(litellm: Any, connections: AsyncExitStack) -> None:
    """Until `connections` closes, have LiteLLM send through clients that carry the hooks."""
    from litellm.caching.llm_caching_handler import LLMClientCache
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

    class GuardedClientCache(LLMClientCache):
        def set_cache(self, key: str, value: object, *arguments: Any, **options: Any) -> None:
            if isinstance(value, AsyncHTTPHandler):
                # The handler gives its own hooks to the client with which it repeats a failed connection.
                value.event_hooks = _add_hooks(value.client).event_hooks
            super().set_cache(key, value, *arguments, **options)

    cache, handler = GuardedClientCache(), AsyncHTTPHandler()
    cache.set_cache("module_level_aclient", handler)
    settings = {
        "in_memory_llm_clients_cache": cache,
        "module_level_aclient": handler,
        "aclient_session": _add_hooks(litellm.aclient_session or handler.client),
    }
    for name, value in settings.items():
        connections.callback(setattr, litellm, name, getattr(litellm, name))
        setattr(litellm, name, value)
    connections.push_async_callback(litellm.close_litellm_async_clients)


def _add_hooks(client: httpx.AsyncClient) -> httpx.AsyncClient:
    if _mark not in client.event_hooks["request"]:
        client.event_hooks["request"].append(_mark)
        client.event_hooks["response"].append(_check)
    return client


async def _mark(request: httpx.Request) -> None:
    if IN_OUR_CALL.get():
        request.headers.update(EVALUATION_HEADER)


async def _check(response: httpx.Response) -> None:
    """httpx calls this before it reads the body or follows a redirect."""
    if IN_OUR_CALL.get():
        if response.is_redirect:
            raise Refusal(response.status_code, "", None)
        response.stream = _LimitedBody(response)
        response.headers.pop("Content-Encoding", None)


class _LimitedBody(httpx.AsyncByteStream):
    """A reply's body, already decompressed, since the limit is on its real size."""

    def __init__(self, response: httpx.Response) -> None:
        self._source = httpx.Response(response.status_code, headers=response.headers, stream=response.stream)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return within_limit(self._source.aiter_bytes())

    async def aclose(self) -> None:
        await self._source.aclose()
