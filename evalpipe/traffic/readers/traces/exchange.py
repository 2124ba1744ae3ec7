"""Extracts the question and the answer from a span's input and output, whatever shape the application gave them."""

from typing import Any

from evalpipe.conversations.json_text import loaded, parsed
from evalpipe.conversations.messages import Message, after_last_turn, as_text, final_text
from evalpipe.conversations.spellings import messages_in
from evalpipe.conversations.streams import chunks_in, is_stream
from evalpipe.traffic.readers.traces.wrappers import unwrapped_input, unwrapped_output

_QUESTIONS = (
    "input",
    "question",
    "query",
    "prompt",
    "message",
    "user_input",
    "user_message",
    "text",
    "prompts",
    "args",
)
_ANSWERS = ("output", "answer", "response", "result", "final_output", "completion", "reply", "text", "content")


def asked(raw: Any) -> str | list[Message] | None:
    """Return the input as chat messages, or else as text. An object that is neither is given whole, as JSON."""
    value = unwrapped_input(parsed(raw))
    if (messages := messages_in(value)) is not None:
        return messages if any(message["role"] != "system" for message in messages) else None
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        return asked(value[0])
    if not isinstance(value, dict):
        return None if value in (None, []) else as_text(value)
    if value.keys() == {"args", "kwargs"}:
        return asked(value["kwargs"] or value["args"])
    for key in _QUESTIONS:
        if isinstance(value.get(key), str | list) and isinstance(question := asked(value[key]), str):
            history = messages_in(value.get("chat_history") or value.get("history"))
            return [*history, {"role": "user", "content": question}] if history else question
    return as_text(value) if any(parsed(inner) for inner in value.values()) else None


def said(raw: Any) -> list[Message] | None:
    """Return the messages after the last user turn, since an agent's state repeats the whole conversation."""
    value = unwrapped_output(parsed(raw))
    chunks = chunks_in(value) if isinstance(value, str) else None
    messages = messages_in(chunks if is_stream(chunks) else value)
    return None if messages is None else messages[after_last_turn(messages) :]


def answered(raw: Any, messages: list[Message] | None, model_text: str | None) -> str | None:
    """Return the final text.

    `messages` are those that `said` finds. `model_text` is what the last model call wrote, which tells an answer from
    its wrapping.
    """
    value = parsed(raw) if model_text is not None or messages is None else None
    if model_text is not None and value == parsed(model_text):
        return model_text
    if messages is not None:
        return final_text(messages)
    if (streamed := _streamed(value, model_text)) is not None:
        return streamed
    if isinstance(value, dict):
        for key in _ANSWERS:
            if key in value and (len(value) == 1 or (model_text is not None and value[key] == model_text)):
                return None if parsed(value[key]) is None else _streamed(value[key], model_text) or as_text(value[key])
    if value in (None, {}, []):
        return None
    # An answer that is JSON is checked as it was written, so only the quoting around it comes off.
    while isinstance(raw, str) and raw.startswith('"') and raw != value:
        raw = loaded(raw)
    return as_text(raw)


def retrieved(raw: Any) -> list[str]:
    """Return the text of each document that a retriever returned."""
    value = parsed(raw)
    if isinstance(value, dict):
        value = next(
            (value[key] for key in ("documents", "output", "results") if key in value), [value] if value else []
        )
    return [_document(document) for document in (value if isinstance(value, list) else [value]) if document is not None]


def last_turn(question: str | list[Message]) -> str | None:
    if isinstance(question, str):
        return question
    return next((message["content"] for message in reversed(question) if message["role"] == "user"), None)


def _streamed(value: Any, model_text: str | None) -> str | None:
    """Join what a generator yielded. An answer that is a list, as of tags, has no spaces around its entries.

    >>> _streamed(["On", " its", " way"], None), _streamed(["billing", "urgent"], None)
    ('On its way', None)
    """
    if not (isinstance(value, list) and value and all(isinstance(chunk, str | None) for chunk in value)):
        return None
    text = "".join(filter(None, value))
    return text if text == model_text or any(not chunk or chunk != chunk.strip() for chunk in value) else None


def _document(document: Any) -> str:
    if isinstance(document, dict):
        inner = document.get("document") or document.get("kwargs") or document
        keys = ("page_content", "pageContent", "content", "text")
        document = next((inner[key] for key in keys if key in inner), inner) if isinstance(inner, dict) else inner
    return as_text(document)
