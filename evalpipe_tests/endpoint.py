"""A real HTTP server on this machine that answers as it is told, and remembers what it was asked.

    with Endpoint(lambda request: verdict("held" if "Dear" in request.text else "broken")) as endpoint:
        ...  # model: openai/any with api_base: endpoint.openai, or anthropic/any with api_base: endpoint.url

Paths that end in /chat/completions or /responses speak OpenAI's protocols, those that end in /messages Anthropic's, and
/api/chat Ollama's. Any other path sends a reply's text as it is, as a user's own service would.
"""

import asyncio
import json
import socket
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web


@dataclass(frozen=True)
class Request:
    number: int
    """From 0, in order of arrival."""
    method: str
    path: str
    """As sent, with the query."""
    headers: Mapping[str, str]
    body: Any
    at: float

    @property
    def text(self):
        """All the text of its messages, the system message first."""
        messages = self.body.get("messages") or self.body["input"]
        contents = [self.body.get("system") or "", *(message.get("content") for message in messages)]
        parts = [part for content in contents for part in (content if isinstance(content, list) else [content])]
        return "\n".join(part.get("text", "") if isinstance(part, dict) else part for part in parts if part)


@dataclass(frozen=True)
class Reply:
    text: str | None = ""
    """The model's answer; with a status other than 200, the error's message."""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    delay_s: float = 0
    json: Any = None
    """The whole body, in place of one built around `text`."""
    tool_calls: Mapping[str, Any] = field(default_factory=dict)
    """Each tool's arguments, by its name."""
    finish_reason: str = "stop"
    prompt_tokens: int = 100
    cached_tokens: int = 0
    """Those of `prompt_tokens` that came from the provider's cache."""
    written_tokens: int = 0
    """Those that went into it, at a surcharge."""
    completion_tokens: int = 10
    disconnect: bool = False
    model: str | None = None
    """The model that it names, in place of the one that was asked for."""
    service_tier: str | None = None
    usage: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of a chat completion's usage."""


NEVER = Reply(delay_s=3600)


def verdict(label, reason="It fits the anchor."):
    """A model judge's well-formed reply."""
    return json.dumps({"reason": reason, "label": label})


def unused_url():
    """An address on this machine at which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


class Endpoint:
    """`script` is text, a Reply, a list of those (the last one repeats), or a function from a Request to one.

    It may be changed while the server runs.
    """

    def __init__(self, script="Hello."):
        self.script = script
        self.requests = []
        self.most_in_flight = 0
        self._in_flight = 0
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.openai = f"{self.url}/v1"

    def __enter__(self):
        self._ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)
        self._thread.start()
        self._ready.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def wait_for(self, count, timeout_s=60):
        """Block until so many requests have arrived."""
        deadline = time.monotonic() + timeout_s
        while len(self.requests) < count:
            assert time.monotonic() < deadline, f"only {len(self.requests)} of {count} requests arrived"
            time.sleep(0.01)

    async def _serve(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, self._listener, backlog=1024).start()
        self._ready.set()
        await self._stop.wait()
        await runner.cleanup()

    async def _handle(self, incoming):
        sent = await incoming.content.read()
        body = json.loads(sent) if sent else None
        request = Request(
            len(self.requests), incoming.method, incoming.raw_path, incoming.headers, body, time.monotonic()
        )
        self.requests.append(request)
        reply = self._reply_to(request)
        self._in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            await asyncio.sleep(reply.delay_s)
        finally:
            self._in_flight -= 1
        if reply.disconnect:
            incoming.transport.close()
        content = content_of(incoming.path, request, reply)
        if content is None:
            return web.Response(text=reply.text, status=reply.status, headers=reply.headers)
        return web.json_response(content, status=reply.status, headers=reply.headers)

    def _reply_to(self, request):
        reply = self.script
        if isinstance(reply, list):
            reply = reply[min(request.number, len(reply) - 1)]
        if callable(reply):
            reply = reply(request)
        return reply if isinstance(reply, Reply) else Reply(reply)


def content_of(path, request, reply):
    protocols = {"/chat/completions": _openai, "/responses": _responses, "/messages": _anthropic, "/api/chat": _ollama}
    protocol = next((protocols[ending] for ending in protocols if path.endswith(ending)), None)
    if reply.json is not None or protocol is None:
        return reply.json
    if reply.status != 200:
        return {"type": "error", "error": {"type": "error", "message": reply.text}}
    return protocol(request, reply)


def _openai(request, reply):
    message = {"role": "assistant", "content": reply.text}
    if reply.tool_calls:
        message["tool_calls"] = [
            {"id": f"call_{request.number}", "type": "function", "function": {"name": name, "arguments": json.dumps(a)}}
            for name, a in reply.tool_calls.items()
        ]
    return {
        "id": f"chatcmpl-{request.number}",
        "object": "chat.completion",
        "created": 0,
        "model": reply.model or request.body.get("model"),
        "choices": [{"index": 0, "message": message, "finish_reason": reply.finish_reason}],
        "service_tier": reply.service_tier,
        "usage": {
            **reply.usage,
            "prompt_tokens": reply.prompt_tokens,
            "completion_tokens": reply.completion_tokens,
            "total_tokens": reply.prompt_tokens + reply.completion_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens, "cache_write_tokens": reply.written_tokens},
        },
    }


def _responses(request, reply):
    output = [{"type": "reasoning", "id": "rs_0", "summary": [{"type": "summary_text", "text": "Let me think."}]}]
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append(
            {"type": "message", "id": "msg_0", "role": "assistant", "status": "completed", "content": content}
        )
    output += [
        {"type": "function_call", "call_id": f"call_{request.number}", "name": name, "arguments": json.dumps(arguments)}
        for name, arguments in reply.tool_calls.items()
    ]
    reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(reply.finish_reason)
    return {
        "id": f"resp_{request.number}",
        "object": "response",
        "created_at": 0,
        "model": reply.model or request.body["model"],
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": output,
        "service_tier": reply.service_tier,
        "usage": {
            "input_tokens": reply.prompt_tokens,
            "input_tokens_details": {"cached_tokens": reply.cached_tokens, "cache_write_tokens": reply.written_tokens},
            "output_tokens": reply.completion_tokens,
            "output_tokens_details": {"reasoning_tokens": reply.completion_tokens // 2},
            "total_tokens": reply.prompt_tokens + reply.completion_tokens,
        },
    }


def _ollama(request, reply):
    calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in reply.tool_calls.items()]
    return {
        "model": request.body["model"],
        "message": {"role": "assistant", "content": reply.text, "thinking": "Let me think.", "tool_calls": calls},
        "done": True,
        "done_reason": reply.finish_reason,
        "prompt_eval_count": reply.prompt_tokens,
        "eval_count": reply.completion_tokens,
    }


def _anthropic(request, reply):
    content = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{request.number}", "name": name, "input": arguments}
        for name, arguments in reply.tool_calls.items()
    ]
    stop = "max_tokens" if reply.finish_reason == "length" else "end_turn"
    return {
        "id": f"msg_{request.number}",
        "type": "message",
        "role": "assistant",
        "model": reply.model or request.body["model"],
        "content": content,
        "stop_reason": "tool_use" if reply.tool_calls else stop,
        "usage": {
            "input_tokens": reply.prompt_tokens - reply.cached_tokens - reply.written_tokens,
            "cache_creation_input_tokens": reply.written_tokens,
            "cache_read_input_tokens": reply.cached_tokens,
            "output_tokens": reply.completion_tokens,
        },
    }
