"""Finds what a model call was given: its messages, its system prompt and its tools, wherever the trace keeps them."""

from typing import Any

from evalpipe.conversations.definitions import definitions_in
from evalpipe.conversations.json_text import parsed
from evalpipe.conversations.messages import Message, Unreadable
from evalpipe.conversations.spellings import instructions_in, messages_in
from evalpipe.traffic.readers.traces.span import Span
from evalpipe.traffic.readers.traces.trace import Trace
from evalpipe.traffic.readers.traces.values import object_in
from evalpipe.traffic.readers.traces.wrappers import unwrapped_input


def prompt_of(call: Span) -> list[Message]:
    """Return the messages that the span was sent. There are none if its input is not a conversation."""
    value = unwrapped_input(parsed(call.input))
    try:
        # Only the strict reading keeps the result of a tool that returned nothing.
        return messages_in(value, strict=True) or []
    except Unreadable:
        return messages_in(value) or []


def system_prompt(trace: Trace, call: Span) -> list[Message]:
    """Return the call's system messages, or else those of the nearest span around it that has any."""
    sent = prompt_of(call)
    for span in (call, *trace.above[call.id]):
        found = [message for message in (sent if span is call else prompt_of(span)) if message["role"] == "system"]
        request = object_in(span.input)
        if span.kind == "model":
            # A response of OpenAI's repeats its request's instructions.
            found = found or instructions_in(request) or instructions_in(_response(span))
        elif "prompt" in request:
            found = found or instructions_in({"system": request.get("system")})
        if found:
            return found
    return []


def offered_tools(trace: Trace) -> list[dict[str, Any]]:
    """Return each tool that the request's own model calls were offered, as it was first defined."""
    around = (span for call in trace.own_calls for span in (call, *trace.above[call.id]))
    spans = {span.id: span for span in around} or {span.id: span for span in trace.spans if span.kind == "agent"}
    by_name: dict[str, dict[str, Any]] = {}
    for span in sorted(spans.values(), key=lambda span: span.kind != "model"):
        for tool in definitions_in([span.tools, *(_tools_in_bodies(span) if span.kind == "model" else ())]):
            by_name.setdefault(tool[tool["type"]]["name"], tool)
    return list(by_name.values())


def _tools_in_bodies(call: Span) -> list[Any]:
    request = parsed(call.input)
    if isinstance(request, list):
        # LangChain's handler logs each definition as a tool's message.
        logged = (entry.get("content") for entry in request if isinstance(entry, dict) and entry.get("role") == "tool")
        found = [tool for tool in logged if isinstance(tool, dict) and "function" in tool]
    else:
        request = object_in(request)
        found = [{key: request.get(key) for key in ("tools", "functions", "toolConfig")}]
        found.append({"tools": object_in(request.get("config")).get("tools")})
    return [*found, _response(call).get("tools")]


def _response(call: Span) -> dict[str, Any]:
    body = object_in(call.output)
    return body if body.get("object") == "response" else {}
