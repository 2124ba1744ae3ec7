"""OpenAI-compatible endpoints and Ollama, straight over HTTP."""

import json
from contextlib import AsyncExitStack
from functools import cache
from typing import Any

import orjson

from evalpipe.calls import ollama, responses_api
from evalpipe.calls.completion import Completion, Refusal, read_completion
from evalpipe.calls.failures import Transient
from evalpipe.calls.quotas import quotas_in
from evalpipe.calls.route import Route
from evalpipe.calls.web import EVALUATION_HEADER, Response, Web, parse_url
from evalpipe.errors import EvalpipeError


class _JsonEndpoint:
    def __init__(self, route: Route, connections: AsyncExitStack, timeout_s: float) -> None:
        base, key = parse_url(route.address() or ""), route.key()
        if base is None:
            raise EvalpipeError(f"{route.where}: api_base is not a URL. Write it like http://localhost:8000/v1.")
        self._url_of = cache(lambda path: base.joinpath(path).with_query(base.query))
        ours = {"Content-Type": "application/json", **EVALUATION_HEADER}
        if key and not base.user:
            ours["Authorization"] = f"Bearer {key}"
        configured = route.headers()
        replaced = {name.lower() for name in configured}
        self._headers = {name: value for name, value in ours.items() if name.lower() not in replaced} | configured
        self._web = Web(connections, timeout_s)

    async def ask(self, path: str, body: dict[str, Any] | None = None) -> tuple[Any, Response]:
        """Post the body, or without one get the path. Return the parsed reply, and the response that it came in."""
        method, sent = ("GET", None) if body is None else ("POST", orjson.dumps(body))
        response = await self._web.request(method, self._url_of(path), self._headers, sent)
        if response.status >= 300:
            raise Refusal(response.status, response.text, response.retry_after_s)
        try:
            # orjson refuses half of a surrogate pair, which a reply cut at its token limit can end with.
            reply = json.loads(response.text)
        except ValueError:
            raise Transient("the reply is not JSON") from None
        match reply:
            # A gateway that has already sent status 200 puts the real status in the body.
            case {"error": {"code": 401 | 402 | 403 as status}}:
                raise Refusal(status, response.text, None)
        return reply, response


class DirectTransport:
    """Chat completions, or the Responses API for a request that needs it."""

    def __init__(self, route: Route, connections: AsyncExitStack, timeout_s: float) -> None:
        self._route, self._endpoint = route, _JsonEndpoint(route, connections, timeout_s)
        self._referred: set[bool] = set()
        """Whether the requests that the endpoint has referred to the Responses API had tools."""

    async def send(self, request: dict[str, Any]) -> Completion:
        route, has_tools = self._route, bool(request.get("tools"))
        if has_tools not in self._referred and not responses_api.is_needed(route, request):
            try:
                reply, response = await self._endpoint.ask("chat/completions", {"model": route.name, **request})
            except Refusal as refusal:
                if not responses_api.is_demanded_by(refusal):
                    raise
                self._referred.add(has_tools)
            else:
                ollama.refuse_compatible_endpoint(route, reply)
                return read_completion(reply, response.latency_ms, quotas_in(response.headers))
        reply, response = await self._endpoint.ask("responses", responses_api.request_body(route, request))
        completion = responses_api.as_chat_completion(reply)
        return read_completion(completion, response.latency_ms, quotas_in(response.headers))


class OllamaTransport:
    def __init__(self, route: Route, connections: AsyncExitStack, timeout_s: float) -> None:
        self._route, self._endpoint = route, _JsonEndpoint(route, connections, timeout_s)
        self._version_checked = False

    async def send(self, request: dict[str, Any]) -> Completion:
        if not self._version_checked:
            about, _ = await self._endpoint.ask("api/version")
            ollama.require_version(self._route, about)
            self._version_checked = True
        body = {"model": self._route.name, **ollama.request_body(request)}
        try:
            reply, response = await self._endpoint.ask("api/chat", body)
        except Refusal as refusal:
            raise ollama.meaning(self._route, body, refusal) from None
        return read_completion(ollama.as_chat_completion(reply), response.latency_ms, {})
