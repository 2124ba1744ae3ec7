"""Every other provider, through LiteLLM, with its retries, downloads and redirects turned off."""

import os
from collections.abc import Iterator
from contextlib import AsyncExitStack
from time import perf_counter
from typing import Any

import aiohttp

from evalpipe.calls.completion import Completion, Refusal, read_completion
from evalpipe.calls.failures import Transient, Unreachable, retry_after
from evalpipe.calls.headers import EXTRA_HEADERS
from evalpipe.calls.litellm_clients import IN_OUR_CALL, guard_clients
from evalpipe.calls.quotas import quotas_in
from evalpipe.calls.reply_size import ReplyTooLarge
from evalpipe.calls.route import Route
from evalpipe.errors import EvalpipeError

_BEFORE_IMPORT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # In its default mode it loads any .env file that it finds into our environment.
    "LITELLM_MODE": "PRODUCTION",
}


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
        guard_clients(self._litellm, connections)

    async def send(self, request: dict[str, Any]) -> Completion:
        token = IN_OUR_CALL.set(True)
        started = perf_counter()
        try:
            reply = await self._litellm.acompletion(**request, **self._settings)
        except Exception as error:
            raise _translated(error) from None
        finally:
            IN_OUR_CALL.reset(token)
        latency_ms = (perf_counter() - started) * 1000
        provider_headers = reply._hidden_params.get("additional_headers") or {}
        headers = {
            name.removeprefix("llm_provider-"): value
            for name, value in provider_headers.items()
            if "_provider-" in name
        }
        return read_completion(reply.model_dump(), latency_ms, quotas_in(headers))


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
