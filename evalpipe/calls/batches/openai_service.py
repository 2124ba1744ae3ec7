"""OpenAI's batch API: a file of requests in, and files of results out."""

import io
import json
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from typing import Any

import aiohttp
import orjson

from evalpipe.calls import responses_api
from evalpipe.calls.batch_ledger import Entry
from evalpipe.calls.batches.service import Ended, Meaning, Service
from evalpipe.calls.completion import Completion, Refusal, read_completion
from evalpipe.calls.failures import Transient
from evalpipe.calls.route import Route


class OpenAIService(Service):
    MOST_REQUESTS, MOST_BYTES, KEEPS_TOKENS = 50_000, 195_000_000, True
    _BATCHES, _CURSOR = "batches", "after"

    def __init__(self, route: Route, connections: AsyncExitStack, retries: int, meaning: Meaning) -> None:
        super().__init__(route, route.address() or "", connections, retries, meaning)
        self._takes_responses = responses_api.is_needed(route, {})
        self._endpoint = "/v1/responses" if self._takes_responses else "/v1/chat/completions"
        if (key := route.key()) and not self._base.user:
            self._headers["Authorization"] = f"Bearer {key}"

    def line(self, custom_id: str, request: dict[str, Any]) -> bytes:
        route = self._route
        body = responses_api.request_body(route, request) if self._takes_responses else {"model": route.name, **request}
        return orjson.dumps({"custom_id": custom_id, "method": "POST", "url": self._endpoint, "body": body})

    async def stage(self, lines: Sequence[bytes]) -> Callable[[str], bytes]:
        def form() -> aiohttp.FormData:
            fields = aiohttp.FormData({"purpose": "batch"})
            fields.add_field("file", io.BytesIO(b"\n".join(lines) + b"\n"), filename="evalpipe.jsonl")
            return fields

        file_id = json.loads(await self._call("POST", "files", form))["id"]
        batch = {"input_file_id": file_id, "endpoint": self._endpoint, "completion_window": "24h"}
        return lambda token: orjson.dumps(batch | {"metadata": {"evalpipe": token}})

    def could_be(self, batch: dict[str, Any], entry: Entry) -> bool:
        return bool((batch.get("metadata") or {}).get("evalpipe") == entry.token)

    async def ended(self, batch_id: str) -> Ended | None:
        batch = await self._json(f"batches/{batch_id}")
        if batch["status"] not in ("completed", "expired", "cancelled", "failed"):
            return None
        ended = Ended(cancelled=batch["status"] == "cancelled")
        if batch["status"] == "failed":
            errors = (batch.get("errors") or {}).get("data") or [{}]
            ended.queue_was_full = errors[0].get("code") == "token_limit_exceeded"
            ended.fault = errors[0].get("message") or "it gives no reason"
        for file_id in filter(None, (batch.get("error_file_id"), batch.get("output_file_id"))):
            for line in await self._lines(f"files/{file_id}/content"):
                ended.results[line["custom_id"]] = _result(line, is_response=self._takes_responses)
        return ended


def _result(line: dict[str, Any], *, is_response: bool) -> Completion | Exception:
    response = line.get("response")
    if not response:
        return Transient(f"the batch ended without an answer ({(line.get('error') or {}).get('code')})")
    if response["status_code"] != 200:
        return Refusal(response["status_code"], json.dumps(response.get("body")), None)
    try:
        body = response.get("body")
        return read_completion(responses_api.as_chat_completion(body) if is_response else body, 0, {})
    except (Transient, Refusal) as failure:
        return failure
