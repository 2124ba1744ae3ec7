"""Reads LangSmith's runs, from its API, its bulk exports, and the bodies that its SDK posts and patches."""

from collections.abc import Iterator
from typing import Any

from evalpipe.conversations.json_text import parsed
from evalpipe.traffic.readers.traces.span import Document, Format, Kind, Span
from evalpipe.traffic.readers.traces.values import amount, first, object_in, seconds, text, whole

_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool", "retriever": "retriever", "embedding": "embedding"}
_LISTS = ("post", "patch", "runs", "child_runs")


def _recognises(document: Document) -> bool:
    is_run = "id" in document and ("run_type" in document or "dotted_order" in document)
    return is_run or any(isinstance(document.get(key), list) for key in _LISTS)


def _spans(document: Document, parent: Span | None = None) -> Iterator[Span]:
    span = _run(document, parent) if "id" in document else None
    if span:
        yield span
    for key in _LISTS:
        for inner in parsed(document.get(key)) or []:
            yield from _spans(inner, span)


def _run(raw: Document, parent: Span | None) -> Span:
    # The ids of the root, of each run on the way down, and of this run.
    line = [step.partition("Z")[2] for step in (raw.get("dotted_order") or "").split(".") if step]
    extra = object_in(raw.get("extra"))
    outputs, metadata = object_in(raw.get("outputs")), object_in(extra.get("metadata"))
    usage = _usage(outputs, metadata)
    tags = parsed(raw.get("tags"))
    return Span(
        trace=str(raw.get("trace_id") or (line[0] if line else parent.trace if parent else raw["id"])),
        id=str(raw["id"]),
        parent=text(raw.get("parent_run_id")) or (line[-2] if line[1:] else parent.id if parent else None),
        kind=_KINDS.get(raw.get("run_type") or ""),
        name=text(raw.get("name")),
        start=seconds(raw.get("start_time")),
        end=seconds(raw.get("end_time")),
        input=parsed(raw.get("inputs")) or None,
        output=parsed(raw.get("outputs")) or None,
        error=text(raw.get("error")) or ("error" if raw.get("status") == "error" else None),
        input_tokens=whole(raw.get("prompt_tokens")) or whole(first(usage, "input_tokens", "prompt_tokens")),
        output_tokens=whole(raw.get("completion_tokens")) or whole(first(usage, "output_tokens", "completion_tokens")),
        cost_usd=amount(raw.get("total_cost") or usage.get("total_cost")),
        model=text(metadata.get("ls_model_name")),
        tools=first(object_in(extra.get("invocation_params")), "tools", "functions"),
        # A run's own session_id is its tracing project.
        session=text(first(metadata, "session_id", "thread_id", "conversation_id")),
        metadata=({"tags": tags} if tags else {}) | metadata,
    )


def _usage(outputs: Document, metadata: Document) -> dict[str, Any]:
    """Find the token counts wherever the model's client put them, for a run that the server has not totalled."""
    usage = first(outputs, "usage_metadata", "usage") or metadata.get("usage_metadata")
    return object_in(usage or object_in(outputs.get("llm_output")).get("token_usage"))


FORMAT = Format(_recognises, _spans)
