"""Sorts an item's values into turns, tool calls and documents. A key that is not known here is kept, as a detail."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from evalpipe.conversations.json_text import as_text, unpacked
from evalpipe.conversations.media import DATA_URL, media_in
from evalpipe.conversations.trajectory import UNLOGGED
from evalpipe.display.layout import laid_out
from evalpipe.judging.case import Case
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.traffic.passages import TEXT_KEYS

NO_LOGGED_RESULT = "The log holds no result for this call."


@dataclass
class Call:
    name: str
    arguments: str
    result: str | None
    details: list[str]


@dataclass
class Turn:
    role: str
    """It is empty for an input that is plain text."""
    text: str
    calls: list[Call] = field(default_factory=list)
    details: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Document:
    text: str
    details: list[str]


def item_as_judged(case: Case) -> Item:
    """Return the item with the context that the judge gets, which may be what the system retrieved."""
    return replace(case.item, context=case.context)


def reference_of(item: Item) -> Turn | None:
    """Return the reference as a turn. That of an agent's step is the message that was logged, with its tool calls."""
    if item.reference in (None, "", [], {}):
        return None
    if isinstance(item.reference, dict) and item.reference.get("role") == "assistant":
        return replace(_turns([item.reference])[0], role="")
    return Turn("", as_text(item.reference))


def turns_of(item: Item) -> list[Turn]:
    return [Turn("", _content(item.input))] if isinstance(item.input, str) else _turns(item.input)


def _turns(messages: list[dict[str, Any]]) -> list[Turn]:
    """A tool's result is put with its call, and is a turn only if it answers none."""
    turns: list[Turn] = []
    waiting: list[tuple[Any, Call]] = []
    for message in messages:
        role, text = as_text(message.get("role") or ""), _content(message.get("content"))
        listed = message.get("tool_calls")
        are_calls = isinstance(listed, list) and all(isinstance(call, dict) for call in listed)
        calls = [(call.get("id"), _call(call)) for call in listed] if listed and are_calls else []
        details = details_of(message, "role", "content", "tool_call_id", *(["tool_calls"] if are_calls else []))
        answered = [call for call_id, call in waiting if message.get("tool_call_id") in (None, call_id, call.name)]
        if role == "tool" and answered and not calls:
            answered[0].result = text
            answered[0].details += [detail for detail in details if detail != f"name: {answered[0].name}"]
        else:
            turns.append(Turn(role, text, [call for _, call in calls], details))
        waiting = [(call_id, call) for call_id, call in (*calls, *waiting) if call.result is None]
    return turns


def actions_of(output: Output) -> list[Call | str]:
    """Return what led up to the output's text: its tool calls, and what it said between them."""
    return [as_text(entry["text"]) if entry.keys() == {"text"} else _call(entry) for entry in output.actions or ()]


def documents_of(context: Any) -> list[Document]:
    """Return a list's entries as documents. Any other context is one document."""
    listed = unpacked(context)
    if isinstance(listed, list):
        return [_document(entry) for entry in listed]
    return [] if context in (None, "", {}) else [_document(context)]


def details_of(values: Mapping[str, Any], *known: str) -> list[str]:
    return [f"{key}: {laid_out(value)}" for key, value in values.items() if key not in known and value is not None]


def _document(entry: Any) -> Document:
    keys = [key for key in TEXT_KEYS if isinstance(entry.get(key), str)] if isinstance(entry, dict) else []
    return Document(entry[keys[0]], details_of(entry, keys[0])) if keys else Document(as_text(entry), [])


def _call(call: dict[str, Any]) -> Call:
    is_wrapped = isinstance(call.get("function"), dict)
    own = call["function"] if is_wrapped else call
    details = details_of(call, "function", "id", "type") if is_wrapped else []
    details += details_of(own, "name", "arguments", "result", UNLOGGED, *(() if is_wrapped else ("id",)))
    arguments, result = (None if own.get(key) is None else as_text(own[key]) for key in ("arguments", "result"))
    unlogged = [NO_LOGGED_RESULT] if own.get(UNLOGGED) else []
    return Call(as_text(own.get("name") or ""), arguments or "", result, details + unlogged)


def _content(content: Any) -> str:
    """Return a message's text. An item that an earlier release stored may hold parts, in its provider's spelling."""
    if isinstance(content, list):
        return "\n".join(map(_part, content))
    text = "" if content is None else as_text(content)
    return DATA_URL.sub("[media]", text) if "base64," in text else text


def _part(part: Any) -> str:
    if isinstance(part, dict) and part.keys() == {"type", "text"}:
        return _content(part["text"])
    media = media_in(part) if isinstance(part, dict) else None
    return media.placeholder if media and media.data else _content(laid_out(part))
