"""Anthropic's Message Batches. LiteLLM words each request, as it does an ordinary call."""

import json
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from copy import deepcopy
from typing import Any

import orjson

from evalpipe.calls.batch_ledger import Entry
from evalpipe.calls.batches.service import Ended, Meaning, Service
from evalpipe.calls.completion import Completion, Refusal
from evalpipe.calls.failures import Transient, excerpt
from evalpipe.calls.litellm_transport import quiet_litellm
from evalpipe.calls.prices import Usage
from evalpipe.calls.route import Route
from evalpipe.conversations.messages import text_of
from evalpipe.errors import EvalpipeError

_STATUS = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}


class AnthropicService(Service):
    MOST_REQUESTS, MOST_BYTES, KEEPS_TOKENS = 100_000, 250_000_000, False
    _BATCHES, _CURSOR = "v1/messages/batches", "after_id"

    def __init__(self, route: Route, connections: AsyncExitStack, retries: int, meaning: Meaning) -> None:
        base = (route.address() or "https://api.anthropic.com").removesuffix("/messages").removesuffix("/v1")
        super().__init__(route, base, connections, retries, meaning)
        if not route.key():
            raise meaning(Refusal(401, "", None))
        self._litellm = quiet_litellm()
        self._wording = self._litellm.AnthropicConfig()
        self._note_headers(self._wording.validate_environment({}, route.name, [], {}, {}, api_key=route.key()))

    def line(self, custom_id: str, request: dict[str, Any]) -> bytes:
        name, given, headers = self._route.name, deepcopy(request), dict(self._headers)
        messages = given.pop("messages")
        try:
            options = self._litellm.get_optional_params(model=name, custom_llm_provider="anthropic", **given)
            options.pop("json_mode", None)
            headers = self._wording.validate_environment(
                headers, name, messages, options, {}, api_key=self._route.key()
            )
            params = self._wording.transform_request(name, messages, options, {}, headers)
        except (self._litellm.BadRequestError, self._litellm.llms.anthropic.common_utils.AnthropicError) as error:
            raise EvalpipeError(f"{self._route.where}: {excerpt(str(error))} Correct its decoding.") from None
        self._note_headers(headers)
        return orjson.dumps({"custom_id": custom_id, "params": params})

    def _note_headers(self, headers: dict[str, str]) -> None:
        self._headers |= {name: value for name, value in headers.items() if name != "content-type"}

    async def stage(self, lines: Sequence[bytes]) -> Callable[[str], bytes]:
        return lambda _: b'{"requests":[' + b",".join(lines) + b"]}"

    def could_be(self, batch: dict[str, Any], entry: Entry) -> bool:
        return bool(sum(batch["request_counts"].values()) == entry.size)

    async def ended(self, batch_id: str) -> Ended | None:
        batch = await self._json(f"{self._BATCHES}/{batch_id}")
        if batch["processing_status"] != "ended":
            return None
        # Not its results_url, which could take the key to another host.
        lines = await self._lines(f"{self._BATCHES}/{batch_id}/results")
        results = {line["custom_id"]: _result(line["result"]) for line in lines}
        return Ended(results, cancelled=bool(batch.get("cancel_initiated_at")))


def _result(result: dict[str, Any]) -> Completion | Exception:
    if result["type"] == "errored":
        error = result["error"].get("error") or {}
        return Refusal(_STATUS.get(error.get("type", ""), 500), json.dumps(error), None)
    if result["type"] != "succeeded":
        return Transient(f"the batch ended without an answer ({result['type']})")
    message = result["message"]
    # For a model without structured output, LiteLLM puts the schema on a tool that must be called.
    forced = [json.dumps(block["input"]) for block in message["content"] if block["type"] == "tool_use"]
    text = forced[0] if forced else "".join(map(text_of, message["content"]))
    reason = "length" if message.get("stop_reason") == "max_tokens" else message.get("stop_reason")
    return Completion(text, None, reason, _usage(message.get("usage")), 0, model=message.get("model"))


def _usage(usage: dict[str, Any] | None) -> Usage | None:
    if not usage:
        return None
    read, written = (usage.get(f"cache_{how}_input_tokens") or 0 for how in ("read", "creation"))
    return Usage(usage["input_tokens"] + read + written, usage["output_tokens"], read, written)
