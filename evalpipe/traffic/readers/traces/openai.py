"""Reads OpenAI's files: conversations as for fine-tuning, and the input and output of batches."""

from collections.abc import Iterator

from evalpipe.conversations.exchange import Unreadable
from evalpipe.conversations.json_text import parsed
from evalpipe.conversations.messages import after_last_turn
from evalpipe.conversations.spellings import messages_in
from evalpipe.traffic.readers.traces.span import Document, Format, Span
from evalpipe.traffic.readers.traces.values import first, object_in, seconds, text, whole


def _recognises(document: Document) -> bool:
    in_batch = "custom_id" in document and any(key in document for key in ("body", "response", "error"))
    return in_batch or isinstance(parsed(document.get("messages")), list)


def _spans(raw: Document) -> Iterator[Span]:
    if "custom_id" not in raw:
        yield _conversation(raw)
    elif "body" not in raw:
        yield _batch_output(raw)
    elif "embeddings" not in (raw.get("url") or ""):
        body = object_in(raw["body"])
        question = {
            "system": body.get("instructions"),
            **{key: body.get(key) for key in ("messages", "input", "prompt")},
        }
        tools = first(body, "tools", "functions")
        model, metadata = text(body.get("model")), object_in(body.get("metadata"))
        yield Span(
            str(raw["custom_id"]), "call", kind="model", input=question, model=model, metadata=metadata, tools=tools
        )


def _conversation(raw: Document) -> Span:
    messages = messages_in(parsed(raw["messages"])) or []
    cut = after_last_turn(messages)
    others = {key: value for key, value in raw.items() if key not in ("messages", "tools", "metadata")}
    return Span(
        trace=text(raw.get("id")),
        id="call",
        kind="model",
        input=messages[:cut],
        output=messages[cut:] or None,
        model=text(raw.get("model")),
        tools=first(raw, "tools", "functions"),
        metadata=others | object_in(raw.get("metadata")),
    )


def _batch_output(raw: Document) -> Span:
    response = object_in(raw.get("response"))
    body, status = object_in(response.get("body")), int(response.get("status_code") or 200)
    problem = object_in(raw.get("error") or body.get("error"))
    failed = not response or status >= 400 or bool(problem)
    usage = object_in(body.get("usage"))
    return Span(
        trace=str(raw["custom_id"]),
        id="call",
        kind="embedding" if body.get("object") == "list" else "model",
        start=seconds(first(body, "created", "created_at")),
        output=None if failed else body,
        error=str(first(problem, "message", "code") or "error") if failed else None,
        input_tokens=whole(first(usage, "prompt_tokens", "input_tokens")),
        output_tokens=whole(first(usage, "completion_tokens", "output_tokens")),
    )


def _requests(spans: list[Span]) -> Iterator[tuple[str | None, list[Span]]]:
    inputs = [span.input for span in spans if span.input is not None]
    if any(other != inputs[0] for other in inputs):
        raise Unreadable("its id is that of a request with another input, so no output can be matched to either")
    # A request that failed in one batch may have been sent again in the next.
    answered = any(span.output is not None for span in spans)
    yield spans[0].trace, [span for span in spans if not (answered and span.error)]


FORMAT = Format(_recognises, _spans, _requests)
