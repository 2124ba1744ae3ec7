"""OpenAI-compatible endpoints, straight over HTTP."""

import json
from contextlib import AsyncExitStack
from typing import Any

import orjson

from evalpipe.calls.completion import Completion, Refusal, read_completion
from evalpipe.calls.failures import Transient
from evalpipe.calls.quotas import quotas_in
from evalpipe.calls.route import Route
from evalpipe.calls.web import EVALUATION_HEADER, Web, parse_url
from evalpipe.errors import EvalpipeError


class DirectTransport:
    def __init__(self, route: Route, connections: AsyncExitStack, timeout_s: float) -> None:
        base, key = parse_url(route.address() or ""), route.key()
        if base is None:
            raise EvalpipeError(f"{route.where}: api_base is not a URL. Write it like http://localhost:8000/v1.")
        self._url = base.joinpath("chat/completions").with_query(base.query)
        ours = {"Content-Type": "application/json", **EVALUATION_HEADER}
        if key and not base.user:
            ours["Authorization"] = f"Bearer {key}"
        configured = route.headers()
        replaced = {name.lower() for name in configured}
        self._headers = {name: value for name, value in ours.items() if name.lower() not in replaced} | configured
        self._model = route.name
        self._web = Web(connections, timeout_s)

    async def send(self, request: dict[str, Any]) -> Completion:
        body = orjson.dumps({"model": self._model, **request})
        response = await self._web.request("POST", self._url, self._headers, body)
        if response.status >= 300:
            raise Refusal(response.status, response.text, response.retry_after_s)
        try:
            # orjson refuses half of a surrogate pair, which a reply cut at its token limit can end with.
            reply = json.loads(response.text)
        except ValueError:
            raise Transient("the reply is not JSON") from None
        match reply:
            # A gateway that has already sent status 200 puts the real status in the body.
            case {"error": {"code": 401 | 402 as status}}:
                raise Refusal(status, response.text, None)
        return read_completion(reply, response.latency_ms, quotas_in(response.headers))
