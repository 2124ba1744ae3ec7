"""Every other provider, through LiteLLM, with its retries, downloads and redirects turned off.

LiteLLM follows a redirect with the key in its headers, and no argument of a call stops that for every provider. So
hooks on its HTTP clients refuse a redirect, and also mark a request as an evaluation and limit a reply's size. Its
providers take their client from one of three module settings, so a run supplies all three and puts them back after.
"""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack
from contextvars import ContextVar
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import aiohttp
import httpx

from evalpipe.calls import responses_api
from evalpipe.calls.completion import Completion, Refusal, read_completion
from evalpipe.calls.failures import Transient, Unreachable, Untrusted, retry_after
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
# What Azure's and Google's chains raise. Their libraries are optional, so these cannot be imported.
_NO_CREDENTIALS = ("ClientAuthenticationError", "CredentialUnavailableError", "DefaultCredentialsError")
# For these LiteLLM sends through a synchronous client or through aiohttp, neither of which has the hooks.
_UNGUARDED = {"aiohttp_openai", "aleph_alpha", "amazon_nova", "custom", "maritalk", "nlp_cloud", "oobabooga", "petals"}
_IN_OUR_CALL = ContextVar("in_our_call", default=False)
"""The hooks leave alone any request that the users' own code makes meanwhile."""


def quiet_litellm() -> Any:
    os.environ.update(_BEFORE_IMPORT)
    import litellm

    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    return litellm


class LiteLLMTransport:
    def __init__(self, route: Route, connections: AsyncExitStack, timeout_s: float) -> None:
        if route.provider in _UNGUARDED:
            raise EvalpipeError(
                f"{route.where}: LiteLLM's client for {route.provider} follows redirects, so your data could go to "
                f"another address. If the provider speaks OpenAI's protocol, write model: openai/{route.name} with its "
                "api_base and api_key_env. Otherwise call it from a `python` function."
            )
        key, address = route.key(), route.address()
        self._route, self._litellm = route, quiet_litellm()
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
        if route.provider == "azure" and route.credential_chain and not os.environ.get("AZURE_AD_TOKEN"):
            _use_azure_identity(self._litellm, route, connections)
        _guard_clients(self._litellm, connections)

    async def send(self, request: dict[str, Any]) -> Completion:
        # For Azure, LiteLLM turns to the Responses API by itself, which keeps a response unless told not to.
        if responses_api.is_needed(self._route, request):
            request = {"store": False, **request}
        token = _IN_OUR_CALL.set(True)
        started = perf_counter()
        try:
            reply = await self._litellm.acompletion(**request, **self._settings)
        except Exception as error:
            raise _translated(error) from None
        finally:
            _IN_OUR_CALL.reset(token)
        latency_ms = (perf_counter() - started) * 1000
        provider_headers = reply._hidden_params.get("additional_headers") or {}
        headers = {
            name.removeprefix("llm_provider-"): value
            for name, value in provider_headers.items()
            if "_provider-" in name
        }
        return read_completion(reply.model_dump(), latency_ms, quotas_in(headers))


def _use_azure_identity(litellm: Any, route: Route, connections: AsyncExitStack) -> None:
    """LiteLLM asks Azure's own chain, for a managed identity or a developer's login, only under this setting."""
    if {name.lower() for name in route.extra_headers} & {"authorization", "api-key"}:
        return
    if not (find_spec("azure") and find_spec("azure.identity")):
        raise EvalpipeError(f"{route.where} has no credentials for Azure. {route.credential_chain}")
    connections.callback(setattr, litellm, "enable_azure_ad_token_refresh", litellm.enable_azure_ad_token_refresh)
    litellm.enable_azure_ad_token_refresh = True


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
        if type(cause).__name__ in _NO_CREDENTIALS:
            return Refusal(401, str(cause), None)
        if isinstance(cause, aiohttp.ClientConnectorCertificateError):
            return Untrusted(f"{cause.host}:{cause.port}", cause.certificate_error)
        if isinstance(cause, aiohttp.ClientConnectorError):
            return Unreachable(f"no connection to {cause.host}:{cause.port} ({type(cause).__name__})")
    status = getattr(error, "status_code", None)
    if not isinstance(status, int):
        return Transient(f"LiteLLM raised {type(error).__name__}")
    return Refusal(status, str(error), retry_after(getattr(error, "litellm_response_headers", None) or {}))


def _guard_clients(litellm: Any, connections: AsyncExitStack) -> None:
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
    if _IN_OUR_CALL.get():
        request.headers.update(EVALUATION_HEADER)


async def _check(response: httpx.Response) -> None:
    """httpx calls this before it reads the body or follows a redirect."""
    if _IN_OUR_CALL.get():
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
