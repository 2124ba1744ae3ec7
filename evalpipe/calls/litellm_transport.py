"""Every other provider, through LiteLLM, with its retries, downloads and redirects turned off."""

import os
from collections.abc import Iterator
from contextlib import AsyncExitStack
from contextvars import ContextVar
from functools import cache
from time import perf_counter
from typing import Any

import aiohttp
import httpx

from evalpipe.calls.completion import Completion, Refusal, read_completion
from evalpipe.calls.failures import Transient, Unreachable, retry_after
from evalpipe.calls.headers import EXTRA_HEADERS
from evalpipe.calls.quotas import quotas_in
from evalpipe.calls.reply_size import ReplyTooLarge, within_limit
from evalpipe.calls.route import Route
from evalpipe.calls.web import EVALUATION_HEADER
from evalpipe.errors import EvalpipeError

_BEFORE_IMPORT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # In its default mode it loads any .env file that it finds into our environment.
    "LITELLM_MODE": "PRODUCTION",
}
_in_our_call = ContextVar("in_our_call", default=False)


def quiet_litellm() -> Any:
    os.environ.update(_BEFORE_IMPORT)
    import litellm

    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    return litellm


class LiteLLMTransport:
    def __init__(self, route: Route, connections: AsyncExitStack, timeout_s: float) -> None:
        key, address = route.key(), route.address()
        self._litellm = quiet_litellm()
        try:
            self._litellm.get_llm_provider(route.model)
        except self._litellm.BadRequestError:
            raise EvalpipeError(
                f'{route.where}: LiteLLM has no provider "{route.provider}". '
                f"For an OpenAI-compatible endpoint, write model: openai/{route.model} and give its api_base."
            ) from None
        self._settings: dict[str, Any] = {
            "model": route.model,
            "api_base": address,
            # Unless a variable was named, LiteLLM knows best where this provider's credentials are.
            "api_key": key if route.api_key_env else None,
            "timeout": timeout_s + 1,
            "num_retries": 0,
            "max_retries": 0,
        }
        if headers := route.headers():
            self._settings[EXTRA_HEADERS] = headers
        _guard_requests()
        connections.push_async_callback(self._close)

    async def send(self, request: dict[str, Any]) -> Completion:
        ours = _in_our_call.set(True)
        started = perf_counter()
        try:
            reply = await self._litellm.acompletion(**request, **self._settings)
        except Exception as error:
            raise _translated(error) from None
        finally:
            _in_our_call.reset(ours)
        latency_ms = (perf_counter() - started) * 1000
        passed_on = reply._hidden_params.get("additional_headers") or {}
        headers = {
            name.removeprefix("llm_provider-"): value for name, value in passed_on.items() if "_provider-" in name
        }
        return read_completion(reply.model_dump(), latency_ms, quotas_in(headers))

    async def _close(self) -> None:
        """Its clients belong to this run's loop."""
        await self._litellm.close_litellm_async_clients()


@cache
def _guard_requests() -> None:
    """LiteLLM follows a redirect with the key in its headers, and no setting of its own stops that for all providers.

    Each of them sends through httpx, so the stop goes there. So do the limit on a reply's size and the mark of an
    evaluation, which some providers would put in the body. It leaves alone any request that is not ours.
    """
    send = httpx.AsyncClient.send

    async def send_once(client: httpx.AsyncClient, request: httpx.Request, **options: Any) -> httpx.Response:
        if not _in_our_call.get():
            return await send(client, request, **options)
        request.headers.update(EVALUATION_HEADER)
        response = await send(client, request, **{**options, "follow_redirects": False, "stream": True})
        chunks = within_limit(response.aiter_bytes())
        # httpx reads a body through this method, after any decompression.
        response.aiter_bytes = lambda *_, **__: chunks  # type: ignore[method-assign]
        try:
            if response.is_redirect:
                raise Refusal(response.status_code, "", None)
            await response.aread()
        finally:
            del response.aiter_bytes
            await response.aclose()
        return response

    httpx.AsyncClient.send = send_once  # type: ignore[method-assign, assignment]


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _translated(error: Exception) -> Exception:
    """LiteLLM gives status 500 to much that never was a reply, so the cause is looked at first."""
    for cause in _causes(error):
        if isinstance(cause, Refusal | ReplyTooLarge):
            return cause
        if isinstance(cause, aiohttp.ClientConnectorError):
            return Unreachable(f"no connection to {cause.host}:{cause.port} ({type(cause).__name__})")
    status = getattr(error, "status_code", None)
    if not isinstance(status, int):
        return Transient(f"LiteLLM raised {type(error).__name__}")
    return Refusal(status, str(error), retry_after(getattr(error, "litellm_response_headers", None) or {}))
