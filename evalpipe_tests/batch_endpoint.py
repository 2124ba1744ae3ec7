"""The local endpoint with OpenAI's and Anthropic's batch APIs. Its script answers each request of a batch."""

import asyncio
import json
import re
import time
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.multipart import MultipartReader

from evalpipe_tests.endpoint import Endpoint, Reply, Request, content_of

EXPIRED = Reply(status=0)
_ANTHROPIC_ERRORS = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}


@dataclass
class Batch:
    id: str
    anthropic: bool
    requests: dict
    metadata: dict | None = None
    fault: dict | None = None
    cancelled: bool = False
    looks_left: int = 1
    results: dict = field(default_factory=dict)


class BatchEndpoint(Endpoint):
    """`billed` holds the requests of batches that were answered, and `requests` the ordinary calls.

    `trouble` gives, for a step, what happens the next times that it is reached: a status, `hang` or `drop`. The steps
    are upload, create, created (the batch exists, and the reply is still to be sent), look and results.
    """

    def __init__(self, script, *, most_requests=50_000, queue=None):
        super().__init__(script)
        self.batches, self.billed, self.trouble, self.hanging = [], [], {}, False
        self.cancelling = False
        self._files, self._most_requests, self._queue, self._asked = {}, most_requests, queue, 0

    def add(self, requests, *, anthropic, metadata=None, path="/chat/completions"):
        assert all(re.fullmatch(r"[\w-]{1,64}", custom_id) for custom_id in requests)
        batch = Batch(f"batch_{len(self.batches)}", anthropic, requests, metadata, cancelled=self.cancelling)
        queued = sum(len(one.requests) for one in self.batches if one.looks_left >= 0 and not one.fault)
        if self._queue and queued + len(requests) > self._queue:
            batch.fault = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}
        for custom_id, body in {} if batch.fault else requests.items():
            request = Request(self._asked, "POST", "/messages" if anthropic else path, {}, body, 0)
            self._asked += 1
            reply = self._reply_to(request)
            batch.results[custom_id] = reply, content_of(request.path, request, reply)
            self.billed += [request] * (reply.status == 200)
        self.batches.append(batch)
        return batch

    def wait_until_hanging(self, timeout_s=60):
        deadline = time.monotonic() + timeout_s
        while not self.hanging:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    async def _handle(self, incoming):
        route = re.fullmatch(r"/v1/(files|batches|messages/batches)(?:/([\w.]+))?(/content|/results)?", incoming.path)
        if not route:
            return await super()._handle(incoming)
        kind, name, contents = route.groups()
        anthropic = kind == "messages/batches"
        assert not anthropic or {"x-api-key", "anthropic-version"} <= {name.lower() for name in incoming.headers}
        if incoming.method == "POST":
            await self._step("upload" if kind == "files" else "create", incoming)
            return web.json_response(await (self._upload(incoming) if kind == "files" else self._create(incoming)))
        if name is None:
            return web.json_response(self._page(incoming.query, anthropic))
        await self._step("results" if contents else "look", incoming)
        batch_id, _, part = name.partition(".")
        batch = next((one for one in self.batches if one.id == batch_id), None)
        if batch is None:
            raise web.HTTPNotFound
        if contents:
            return web.Response(
                text="".join(json.dumps(line, ensure_ascii=False) + "\n" for line in _lines(batch, part))
            )
        batch.looks_left -= 1
        return web.json_response(_described(batch))

    async def _step(self, step, incoming):
        what = self.trouble[step].pop(0) if self.trouble.get(step) else None
        if what == "hang":
            self.hanging = True
            await asyncio.sleep(3600)
        if what == "drop":
            incoming.transport.close()
        if what:
            error = web.HTTPBadRequest(text="trouble")
            error.set_status(500 if what == "drop" else what)
            raise error

    async def _upload(self, incoming):
        form = {part.name: await part.read() async for part in MultipartReader(incoming.headers, incoming.content)}
        assert form["purpose"] == b"batch"
        self._files[file_id := f"file_{len(self._files)}"] = [json.loads(line) for line in form["file"].splitlines()]
        return {"id": file_id, "object": "file"}

    async def _create(self, incoming):
        assert incoming.content_type == "application/json"
        body = json.loads(await incoming.content.read())
        lines = body.get("requests") or self._files[body["input_file_id"]]
        if "requests" not in body:
            assert body["completion_window"] == "24h"
            assert all((line["method"], line["url"]) == ("POST", body["endpoint"]) for line in lines)
        if len(lines) > self._most_requests:
            raise web.HTTPRequestEntityTooLarge(0, 0)
        requests = {line["custom_id"]: line.get("params") or line["body"] for line in lines}
        assert len(requests) == len(lines)
        batch = self.add(
            requests, anthropic="requests" in body, metadata=body.get("metadata"), path=body.get("endpoint")
        )
        await self._step("created", incoming)
        return _described(batch)

    def _page(self, query, anthropic):
        """Two at a time, so that a reader must follow the cursor."""
        batches = [one for one in reversed(self.batches) if one.anthropic == anthropic]
        if after := query.get("after_id" if anthropic else "after"):
            batches = batches[[one.id for one in batches].index(after) + 1 :]
        size = min(int(query["limit"]), 2)
        return {"data": [_described(one) for one in batches[:size]], "has_more": len(batches) > size}


def _described(batch):
    ended, statuses = batch.looks_left < 0, [reply.status for reply, _ in batch.results.values()]
    if batch.anthropic:
        counts = dict.fromkeys(["processing", "succeeded", "errored", "canceled", "expired"], 0)
        for status in statuses:
            counts[_outcome(batch, status) if ended else "processing"] += 1
        return {
            "id": batch.id,
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": counts,
            "cancel_initiated_at": "2030-01-01T00:00:00Z" if batch.cancelled else None,
        }
    last = "failed" if batch.fault else "cancelled" if batch.cancelled else "expired" if 0 in statuses else "completed"
    return {
        "id": batch.id,
        "status": last if ended else "in_progress",
        "metadata": batch.metadata,
        "errors": batch.fault and {"data": [batch.fault]},
        "output_file_id": f"{batch.id}.output" if ended and 200 in statuses else None,
        "error_file_id": f"{batch.id}.errors" if ended and set(statuses) - {200} else None,
    }


def _outcome(batch, status):
    return {200: "succeeded", 0: "canceled" if batch.cancelled else "expired"}.get(status, "errored")


def _lines(batch, part):
    """Not in the order of the requests."""
    for custom_id, (reply, content) in reversed(batch.results.items()):
        if batch.anthropic:
            result = {"type": _outcome(batch, reply.status)}
            if reply.status == 200:
                result["message"] = content
            elif reply.status:
                error = {"type": _ANTHROPIC_ERRORS.get(reply.status, "api_error"), "message": reply.text}
                result["error"] = {"type": "error", "error": error}
            yield {"custom_id": custom_id, "result": result}
        elif (reply.status == 200) == (part == "output"):
            response = {"status_code": reply.status, "body": content} if reply.status else None
            yield {
                "custom_id": custom_id,
                "response": response,
                "error": None if response else {"code": "batch_expired"},
            }
