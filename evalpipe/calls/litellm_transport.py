"""Every other provider, through LiteLLM, with its retries, downloads and redirects turned off."""

import os
from collections.abc import Iterator
from contextlib import AsyncExitStack
from time import perf_counter
from typing import Any

import aiohttp

from evalpipe.calls.completion import Completion, Refusal, read_completion
from evalpipe.calls.failures import Transient, Unreachable, retry_after
from evalpipe.calls.route import Route
from evalpipe.errors import EvalpipeError

_BEFORE_IMPORT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # In its default mode it loads any .env file that it finds into our environment.
    "LITELLM_MODE": "PRODUCTION",
}


class LiteLLMTransport:
    def __init__(self, route: Route, connections: AsyncExitStack, timeout_s: float) -> None:
        key, address = route.key(), route.address()
        os.environ.update(_BEFORE_IMPORT)
        import litellm

        litellm.suppress_debug_info = True
        litellm.disable_hf_tokenizer_download = True
        self._litellm: Any = litellm
        try:
            self._litellm.get_llm_provider(route.model)
        except self._litellm.BadRequestError:
            raise EvalpipeError(
                f'{route.where}: LiteLLM has no provider "{route.provider}". '
                f"For an OpenAI-compatible endpoint, write model: openai/{route.model} and give its api_base."
            ) from None
        self._settings = {
            "model": route.model,
            "api_base": address,
            # Unless a variable was named, LiteLLM knows best where this provider's credentials are.
            "api_key": key if route.api_key_env else None,
            "timeout": timeout_s + 1,
            "num_retries": 0,
            "max_retries": 0,
        }
        self._connections = connections
        self._session: aiohttp.ClientSession | None = None

    async def send(self, request: dict[str, Any]) -> Completion:
        session = self._session or self._open()
        started = perf_counter()
        try:
            reply = await self._litellm.acompletion(**request, **self._settings, shared_session=session)
        except Exception as error:
            raise _translated(error) from None
        return read_completion(reply.model_dump(), (perf_counter() - started) * 1000)

    def _open(self) -> aiohttp.ClientSession:
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), middlewares=[_no_redirects])
        self._connections.push_async_callback(self._session.close)
        return self._session


async def _no_redirects(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        raise Refusal(response.status, "", None)
    return response


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _translated(error: Exception) -> Exception:
    """LiteLLM gives status 500 to much that never was a reply, so the cause is looked at first."""
    for cause in _causes(error):
        if isinstance(cause, Refusal):
            return cause
        if isinstance(cause, aiohttp.ClientConnectorError):
            return Unreachable(f"no connection to {cause.host}:{cause.port} ({type(cause).__name__})")
    status = getattr(error, "status_code", None)
    if not isinstance(status, int):
        return Transient(f"LiteLLM raised {type(error).__name__}")
    return Refusal(status, str(error), retry_after(getattr(error, "litellm_response_headers", None) or {}))
