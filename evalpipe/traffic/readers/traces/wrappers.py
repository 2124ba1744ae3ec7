"""Takes off what frameworks wrap around an input, an answer, or a tool's arguments and result.

Each wrapper is known by all of its keys, so that an application's own object is left as it is.
"""

from typing import Any

from evalpipe.conversations.json_text import as_text, nested, parsed
from evalpipe.conversations.messages import text_of
from evalpipe.conversations.spellings import instructions_in, messages_in
from evalpipe.traffic.readers.traces.span import Span
from evalpipe.traffic.readers.traces.values import object_in

_CREW_TASK = frozenset(("agent", "task", "context", "tools"))
_CREW_OUTPUT = ("tasks_output", "output_format", "agent_role")
_GEMINI_REQUEST = frozenset(("model", "contents", "config"))


def unwrap_crew(span: Span) -> None:
    """Give a span of CrewAI's the input that its crew or task was given, in place of the method's arguments."""
    request = object_in(span.input)
    if request.keys() == {"inputs"}:
        span.input = request["inputs"]
    elif isinstance(request.get("messages"), str):
        span.input = request["messages"]
    elif request and request.keys() <= _CREW_TASK:
        span.input = object_in(request.get("task")).get("description") or object_in(span.output).get("description")


def unwrapped_input(value: Any) -> Any:
    """Return a parsed input in a shape that the reader of messages knows, if it is BeeAI's or Gemini's."""
    if not (isinstance(value, dict) and "contents" in value and "model" in value and value.keys() <= _GEMINI_REQUEST):
        return _from_beeai(value)
    # Gemini's SDK takes a text, a part or a list of either as one message of the user's.
    parts = value["contents"] if isinstance(value["contents"], list) else [value["contents"]]
    if any(isinstance(part, dict) and "parts" in part for part in parts):
        return value
    system = instructions_in(value)
    is_text = not system and isinstance(value["contents"], str)
    return value["contents"] if is_text else [*system, {"role": "user", "parts": parts}]


def unwrapped_output(value: Any) -> Any:
    """Return the answer inside a parsed output of CrewAI's or BeeAI's, or else that same output."""
    if isinstance(value, dict):
        if isinstance(value.get("raw"), str) and any(key in value for key in _CREW_OUTPUT):
            return {"role": "assistant", "content": value["raw"] or value.get("json_dict") or value.get("pydantic")}
        # Gemini's SDK can run the tools itself, and then has one response for the whole turn.
        if history := value.get("automatic_function_calling_history"):
            return [*history, *(messages_in({"candidates": value.get("candidates")}) or [])]
    return _from_beeai(value)


def tool_arguments(raw: Any) -> Any:
    value = parsed(raw)
    if isinstance(value, str) and value.startswith("{'"):
        return nested(value)
    if not isinstance(value, dict):
        return value
    if value.keys() <= {"input", "options"} and isinstance(value.get("input"), dict):
        return value["input"]
    if value.get("args") == []:
        return value.get("kwargs") or {key: held for key, held in value.items() if key not in ("args", "kwargs")}
    return value


def tool_result(raw: Any) -> str:
    """Return what the model would be sent of a tool span's output."""
    value = logged = parsed(raw)
    if isinstance(value, dict) and value.keys() == {"output"}:
        value = value["output"]
    if isinstance(value, dict):
        if "tool_call_id" in (value.get("kwargs") or value) and (messages := messages_in(value)):
            return as_text(messages[0]["content"])
        # A tool of the Model Context Protocol returns a list of parts.
        parts = value.get("content") if value.keys() <= {"content", "isError", "is_error"} else None
        if isinstance(parts, list) and all(isinstance(part, dict) and part.get("type") == "text" for part in parts):
            return text_of(parts)
    if value is logged and isinstance(raw, str) and raw.startswith(("{", "[")):
        return raw  # parsing would round a long number
    return "" if value is None else as_text(value)


def _from_beeai(value: Any) -> Any:
    """BeeAI logs a message as its role and its text, which some versions print as Python does."""
    if isinstance(value, dict) and "text" not in value:
        return value
    printed = isinstance(value, str) and value.startswith(("{'role'", "{'text'", "[{'role'", "[{'text'"))
    read = nested(value) if printed else value
    messages = read if isinstance(read, list) else [read]
    if not messages or not all(isinstance(one, dict) and one.keys() == {"role", "text"} for one in messages):
        return value
    return [{"role": message["role"], "content": message["text"]} for message in messages]
