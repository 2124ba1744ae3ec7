"""Joins the chunks of a streamed reply into the response that would have been sent whole."""

import re
from typing import Any

from evalpipe.conversations.finish_reasons import finish_reason_in
from evalpipe.conversations.json_text import as_text, verbatim

_EVENT_STREAM = re.compile(r"\s*(?:(?:event|id|retry)?:.*\s*\n)*data: ?\{")
_ANTHROPIC = ("message_start", "content_block_start", "content_block_delta", "message_delta")
_CONVERSE = ("messageStart", "contentBlockStart", "contentBlockDelta", "messageStop")
_AI_SDK = ("text-delta", "tool-input-available")
_STARTS = ("message_start", "messageStart", "response.created", "start-step", "step-start")
_STOPS = ("message_stop", "messageStop", "response.completed", "finish")


def chunks_in(text: str) -> list[Any] | None:
    r"""Return the chunks of server-sent events, or of one JSON object a line. One that is cut short stays text.

    >>> chunks_in('event: ping\ndata: {"a": 1}\n\ndata: [DONE]\n'), chunks_in("data: none")
    ([{'a': 1}, {'type': 'finish'}], None)
    """
    if _EVENT_STREAM.match(text):
        lines = [line[5:].strip() for line in re.split(r"\r\n?|\n", text) if line.startswith("data:")]
    elif text.startswith("{") and re.search(r"\}\r?\n\{", text):
        lines = text.strip().split("\n")
    else:
        return None
    return [{"type": "finish"} if line == "[DONE]" else verbatim(line) for line in lines if line]


def is_stream(chunks: Any) -> bool:
    objects = [chunk for chunk in chunks if isinstance(chunk, dict)] if isinstance(chunks, list) else []
    # In a history, LangChain keeps a reply that was streamed as one chunk among the other messages.
    return any(map(_is_chunk, objects)) or (len(objects) > 1 and all(map(_is_langchains, objects)))


def joined(chunks: list[Any]) -> dict[str, Any]:
    """Return the whole response, as a chat completion unless the stream holds it in its own form.

    A stream that stops before its provider's last event gets the finish reason "incomplete".
    """
    reply = _Reply()
    for chunk in chunks:
        if not isinstance(chunk, dict):
            continue
        if chunk.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            response = {"object": "response", **chunk["response"]}
            if response.get("output") or response.get("error"):
                return response
        reply.add(chunk)
    return reply.whole()


def _is_chunk(chunk: dict[str, Any]) -> bool:
    if chunk.keys() <= {"role", "content", "parts", "tool_calls", "tool_call_id"}:
        return False  # a plain message, as most are
    kind, choice, candidate = str(chunk.get("type")), _first(chunk.get("choices")), _first(chunk.get("candidates"))
    return (
        chunk.get("object") in ("chat.completion.chunk", "text_completion")
        or isinstance(choice.get("delta"), dict)
        or (isinstance(candidate.get("content"), dict) and "parts" in candidate["content"])
        or kind in (*_ANTHROPIC, *_AI_SDK)
        or kind.startswith(("response.output_", "response.completed", "response.created", "response.failed"))
        or any(isinstance(chunk.get(key), dict) for key in _CONVERSE)
        or ("done" in chunk and isinstance(chunk.get("message"), dict) and chunk["message"].get("role") == "assistant")
    )


def _is_langchains(chunk: dict[str, Any]) -> bool:
    class_path = chunk["id"] if isinstance(chunk.get("id"), list) else []
    return "AIMessageChunk" in (chunk.get("type"), *class_path)


def _first(alternatives: Any) -> dict[str, Any]:
    """Where several answers were asked for, their chunks are mixed. Only the first answer is read."""
    listed = alternatives if isinstance(alternatives, list) else []
    return next((one for one in listed if isinstance(one, dict) and not one.get("index")), {})


class _Reply:
    def __init__(self) -> None:
        self._texts: list[str] = []
        self._parts: list[Any] = []
        self._calls: list[dict[str, Any]] = []
        self._call_at: dict[Any, dict[str, Any]] = {}
        self._reason: Any = None
        self._error: Any = None
        self._has_stopped = False

    def add(self, chunk: dict[str, Any]) -> None:
        kind = str(chunk.get("type"))
        # An agent's stream may hold several responses, and the last of them must have ended.
        if kind in _STARTS or any(map(chunk.get, _STARTS)):
            self._reason, self._has_stopped = None, False
        # LangChain's chunks need not mark their end.
        if kind in _STOPS or chunk.get("messageStop") is not None or chunk.get("done") or _is_langchains(chunk):
            self._has_stopped = True
        # Bedrock names a failure by its key, as in throttlingException.
        failures = (
            {"type": key[0].upper() + key[1:], **chunk[key]}
            for key in chunk
            if key.endswith("Exception") and chunk[key]
        )
        failure = next(failures, None)
        if error := chunk.get("error") or failure or (kind == "error" and chunk):
            self._error = error
        elif choice := _first(chunk.get("choices")):
            self._add_delta(choice.get("delta") or {"content": choice.get("text")}, finish_reason_in(choice))
        elif candidate := _first(chunk.get("candidates")):
            self._add_parts((candidate.get("content") or {}).get("parts"))
            self._reason = candidate.get("finishReason") or candidate.get("finish_reason") or self._reason
        elif kind in _ANTHROPIC:
            block, delta = chunk.get("content_block") or {}, chunk.get("delta") or {}
            self._add_block(chunk.get("index"), block if block.get("type") == "tool_use" else None, delta)
            self._texts.append(block.get("text") or "")
            self._reason = delta.get("stop_reason") or self._reason
        elif event := next((chunk[key] for key in _CONVERSE if chunk.get(key)), None):
            start = (event.get("start") or {}).get("toolUse")
            self._add_block(event.get("contentBlockIndex"), start, event.get("delta") or {})
            self._reason = event.get("stopReason") or self._reason
        elif kind in ("response.output_text.delta", "response.refusal.delta", "text-delta"):
            self._texts.append(chunk.get("delta") or chunk.get("textDelta") or chunk.get("text") or "")
        elif kind == "response.output_item.done" and chunk["item"].get("type") != "message":
            self._parts.append(chunk["item"])
        elif kind in ("tool-call", "tool-input-available"):
            self._parts.append(chunk | {"type": "tool-call"})
        elif _is_langchains(chunk):
            message = chunk.get("kwargs") or chunk.get("data") or chunk
            reason = finish_reason_in(message.get("response_metadata"))
            calls = message.get("tool_call_chunks") or [
                call for key in ("tool_calls", "invalid_tool_calls") for call in message.get(key) or ()
            ]
            self._add_delta({"content": message.get("content"), "tool_calls": calls}, reason)
        elif kind in ("response.incomplete", "response.failed", "abort"):
            self._reason = kind.removeprefix("response.")
        elif "done" in chunk:
            self._add_delta(chunk.get("message") or {}, chunk.get("done_reason"))
        else:
            self._reason = finish_reason_in(chunk) or self._reason

    def whole(self) -> dict[str, Any]:
        calls = [
            {"type": "tool_call", "id": call["id"], "name": call["name"], "arguments": "".join(call["pieces"]) or "{}"}
            for call in self._calls
        ]
        message = {"role": "assistant", "content": ["".join(self._texts), *self._parts, *calls]}
        choice = {"message": message, "finish_reason": self._reason or (None if self._has_stopped else "incomplete")}
        return {"object": "chat.completion", "choices": [choice], "error": self._error}

    def _add_delta(self, delta: dict[str, Any], reason: Any) -> None:
        content = delta.get("content") or delta.get("refusal") or ""
        self._add_parts(content if isinstance(content, list) else [content])
        for call in delta.get("tool_calls") or filter(None, [delta.get("function_call")]):
            function = call.get("function") or call.get("custom") or call
            piece = next((function[key] for key in ("arguments", "args", "input") if function.get(key)), "")
            known = self._call_at.get(index := call.get("index"))
            # Some servers give every call the index 0, or none.
            if not known or (function.get("name") and (call.get("id") or object()) != known["id"] and known["name"]):
                known = self._start_call(index, call.get("id"), None)
            known["name"] = known["name"] or function.get("name")
            known["pieces"].append(as_text(piece))
        self._reason = reason or self._reason

    def _add_parts(self, parts: list[Any] | None) -> None:
        for part in parts or []:
            if isinstance(part, str) or (isinstance(part.get("text"), str) and not part.get("thought")):
                self._texts.append(part if isinstance(part, str) else part["text"])
            elif "index" not in part:  # LangChain repeats a call's pieces among the content, with their index
                self._parts.append(part)

    def _add_block(self, index: Any, start: dict[str, Any] | None, delta: dict[str, Any]) -> None:
        if start:
            self._start_call(index, start.get("id") or start.get("toolUseId"), start.get("name"))
        if index in self._call_at:
            piece = delta.get("partial_json") or (delta.get("toolUse") or {}).get("input")
            self._call_at[index]["pieces"].append(piece or "")
        self._texts.append(delta.get("text") or "")

    def _start_call(self, index: Any, call_id: Any, name: Any) -> dict[str, Any]:
        self._calls.append({"id": call_id, "name": name, "pieces": []})
        self._call_at[index] = self._calls[-1]
        return self._calls[-1]
