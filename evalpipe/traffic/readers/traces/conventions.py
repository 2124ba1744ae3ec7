"""Interprets a span's attributes under the GenAI conventions, old and new, and under OpenInference."""

import re
from typing import Any, NamedTuple

from evalpipe.conversations.json_text import parsed
from evalpipe.conversations.spellings import messages_in
from evalpipe.traffic.readers.traces.dialects import in_common_terms
from evalpipe.traffic.readers.traces.exchange import asked
from evalpipe.traffic.readers.traces.span import Kind, Span
from evalpipe.traffic.readers.traces.values import amount, first, nested, object_in, text, whole


class Event(NamedTuple):
    name: str
    attributes: dict[str, Any]


_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat", "text_completion", "generate_content", "completion"), "model"),
    **dict.fromkeys(("agent", "invoke_agent", "invoke_workflow", "workflow"), "agent"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("guardrail", "evaluator"), "guard"),
    **dict.fromkeys(("retriever", "retrieval"), "retriever"),
    **dict.fromkeys(("embedding", "embeddings", "reranker"), "embedding"),
}
_KIND_KEYS = ("openinference.span.kind", "gen_ai.operation.name", "llm.request.type", "traceloop.span.kind")
_INPUTS = (
    "gen_ai.input.messages",
    "gen_ai.prompt",
    "gen_ai.tool.call.arguments",
    "input.value",
    "traceloop.entity.input",
)
_OUTPUTS = (
    "gen_ai.output.messages", "gen_ai.completion", "gen_ai.tool.call.result", "gen_ai.retrieval.documents",
    "output.value", "traceloop.entity.output",
)  # fmt: skip
_NUMBERED_INPUTS = ("gen_ai.prompt.", "llm.input_messages.")
_NUMBERED_OUTPUTS = ("gen_ai.completion.", "llm.output_messages.", "retrieval.documents.")
_NUMBERED_TOOLS = ("llm.tools.", "llm.request.functions.")
_NUMBERED = (*_NUMBERED_INPUTS, *_NUMBERED_OUTPUTS, *_NUMBERED_TOOLS)
_BULK = (
    *_INPUTS,
    *_OUTPUTS,
    *_NUMBERED,
    "gen_ai.system_instructions",
    "llm.request.functions",
    "llm.tools",
    "gen_ai.tool.definitions",
    "embedding.",
)
MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
CHOICE = "gen_ai.choice"
DETAILS = "gen_ai.client.inference.operation.details"
_DETAIL_EVENTS = (DETAILS, "gen_ai.content.prompt", "gen_ai.content.completion")
_LONGEST_LABEL = 500
# Where Gemini's SDK ran the tools itself, only the whole response has the calls.
_RAN_TOOLS = re.compile(r'"automatic_function_calling_history": ?\[\{')


def describe(span: Span, attributes: dict[str, Any], shared: dict[str, Any], events: list[Event]) -> Span:
    """Fill in what the attributes and events say. `shared` are the attributes of the span's process."""
    for event in events:
        if event.name in _DETAIL_EVENTS:
            attributes = event.attributes | attributes
    attributes = in_common_terms(attributes)
    numbered = {key: value for key, value in attributes.items() if key.startswith(_NUMBERED)}
    span.input = _listed(numbered, _NUMBERED_INPUTS) or _sent(events) or first(attributes, *_INPUTS)
    span.output = _reply(numbered) or _chosen(events) or first(attributes, *_OUTPUTS)
    if span.output and _RAN_TOOLS.search(str(attributes.get("output.value", ""))):
        span.output = attributes["output.value"]
    system = parsed(attributes.get("gen_ai.system_instructions"))
    if system and isinstance(turns := asked(span.input), list):
        span.input = turns if turns[0]["role"] == "system" else [{"role": "system", "content": system}, *turns]
    span.model = text(first(attributes, "gen_ai.request.model", "llm.model_name", "gen_ai.response.model"))
    span.input_tokens = whole(
        first(attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
    )
    span.output_tokens = whole(
        first(attributes, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
    )
    span.cost_usd = amount(first(attributes, "llm.cost.total", "gen_ai.usage.cost", "gen_ai.cost.total_cost"))
    span.session = text(first(attributes, "gen_ai.conversation.id", "session.id"))
    span.name = text(first(attributes, "gen_ai.tool.name", "tool.name")) or span.name
    declared = str(first(attributes, *_KIND_KEYS) or "").lower()
    span.kind = _KINDS.get(declared) if declared else "model" if span.model or span.input_tokens else None
    if span.kind == "tool":
        span.call_id = text(first(attributes, "gen_ai.tool.call.id", "tool_call.id", "tool.id"))
    elif span.kind:
        span.tools = tools_among(attributes, numbered)
    if span.error in (None, "error"):
        span.error = text(attributes.get("error.type")) or span.error
    if span.kind == "retriever" and span.output is None and declared == "retriever" and not span.error:
        span.output = []  # OpenInference has no key to write for no documents
    span.metadata = shared | {key: value for key, value in attributes.items() if _is_label(key, value)}
    span.metadata |= object_in(attributes.get("metadata"))
    return span


def tools_among(attributes: dict[str, Any], numbered: dict[str, Any]) -> Any:
    """Return the tools' definitions as they were logged. `numbered` holds at least the attributes that number them."""
    if listed := attributes.get("gen_ai.tool.definitions"):
        return listed
    if entries := _listed(numbered, _NUMBERED_TOOLS):
        return [object_in(entry.get("tool")).get("json_schema", entry) for entry in entries]
    parameters = attributes.get("llm.invocation_parameters")
    return {"tools": object_in(parameters).get("tools")} if '"tools"' in str(parameters) else None


def _is_label(key: str, value: Any) -> bool:
    is_bulk = key.startswith(_BULK) and key not in ("gen_ai.prompt.name", "gen_ai.prompt.version")
    return not (is_bulk or key == "metadata" or (isinstance(value, str) and len(value) > _LONGEST_LABEL))


def _listed(numbered: dict[str, Any], prefixes: tuple[str, ...]) -> list[Any] | None:
    """Turn numbered, flattened keys back into the list that they were.

    >>> _listed({"p.10.role": "b", "p.2.role": "a", "p.name": "x"}, ("p.",))
    [{'role': 'a'}, {'role': 'b'}]
    """
    for prefix in prefixes if numbered else ():
        below = {key.removeprefix(prefix): value for key, value in numbered.items() if key.startswith(prefix)}
        if tree := nested({key: value for key, value in below.items() if key[:1].isdigit()}):
            entries: list[Any] = _with_lists(tree)
            return [entry | {"content": _parts(entry["content"])} if "content" in entry else entry for entry in entries]
    return None


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(key.isdigit() for key in tree):
        return [_with_lists(tree[key]) for key in sorted(tree, key=int)]
    return {key: _with_lists(inner) for key, inner in tree.items()}


def _reply(numbered: dict[str, Any]) -> list[Any] | None:
    # Numbered completions are alternatives, and need not say whose they are.
    if choices := _listed(numbered, _NUMBERED_OUTPUTS[:1]):
        return [{"role": "assistant"} | choices[0]]
    return _listed(numbered, _NUMBERED_OUTPUTS[1:])


def _sent(events: list[Event]) -> list[dict[str, Any]]:
    bodies = ((MESSAGE_EVENTS[event.name], _body(event)) for event in events if event.name in MESSAGE_EVENTS)
    return [{"role": role} | body | {"content": _parts(body.get("content"))} for role, body in bodies]


def _chosen(events: list[Event]) -> list[dict[str, Any]] | None:
    for body in (_body(event) for event in events if event.name == CHOICE):
        written = first(body, "message", "content")
        message = parsed(written)
        if isinstance(message, dict) and message.keys() & {"role", "content", "tool_calls"}:
            return messages_in({"role": "assistant"} | message)
        return [{"role": "assistant", "content": _parts(written), "tool_calls": body.get("tool_calls")}]
    return None


def _body(event: Event) -> dict[str, Any]:
    return object_in(event.attributes.get("gen_ai.event.content")) or event.attributes


def _parts(content: Any) -> Any:
    """Parse a message's content if it is a list of parts written as JSON. Any other JSON is the message's text."""
    if isinstance(content, dict) and isinstance(content.get("parts"), list):
        return content["parts"]  # Gemini's events hold a whole message as their content
    parts = parsed(content) if isinstance(content, str) and content.startswith("[") else None
    part_keys = {"text", "image_url", "toolUse", "toolResult", "tool_use_id"}
    objects = [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []
    is_parts = any(part.keys() & part_keys for part in objects) and all(
        "type" in part or len(part) == 1 for part in objects
    )
    return parts if is_parts else content
