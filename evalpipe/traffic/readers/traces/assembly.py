"""Assembles a request's spans into one row. No token and no cost is counted twice."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from evalpipe.conversations.json_text import parsed
from evalpipe.conversations.messages import Message, as_text, tool_calls_in
from evalpipe.conversations.spellings import instructions_in
from evalpipe.traffic.readers.traces.exchange import asked, last_turn, retrieved
from evalpipe.traffic.readers.traces.prompts import offered_tools
from evalpipe.traffic.readers.traces.span import Span
from evalpipe.traffic.readers.traces.trace import AIDS, Trace
from evalpipe.traffic.readers.traces.turns import Turn, call_of
from evalpipe.traffic.readers.traces.values import nested, object_in
from evalpipe.traffic.readers.traces.wrappers import unwrap_crew

_CREW_METHODS = ("kickoff", "kickoff_async", "._execute_core", ".execute_sync", ".execute_task")


@dataclass(frozen=True)
class Wanted:
    """Which of the parts of a row that take time to work out are needed."""

    turn: bool = False
    tools: bool = False
    steps: bool = False
    """Whether the row will be split into steps, so that its input must be all that the model saw."""


def row_of(request_id: str | None, parts: Iterable[Span], wanted: Wanted) -> dict[str, Any] | None:
    """Make a request's row, or return None for a trace that has nothing to do with a model, such as a health check."""
    trace = Trace(parts)
    spans = trace.spans
    for span in spans:
        if span.name and span.name.endswith(_CREW_METHODS):
            unwrap_crew(span)
    if not any(span.kind in ("model", "agent") or span.input is not None for span in spans if span.kind not in AIDS):
        return None
    question, askers = _question(trace)
    answer, error = _answer(trace, askers)
    calls, turn = _tool_calls(trace, askers), None
    if question and wanted.steps:
        question, turn = Turn(trace, question, askers, answer).as_steps()
    elif question and wanted.turn and calls:
        turn = Turn(trace, question, askers, answer).messages()
    # Stored digests do not cover these instructions, so they are added only for an item, which is found by its id.
    if question and wanted.turn and request_id and not wanted.steps:
        question = _instructed(question, askers[0])
    starts, ends = [span.start for span in spans if span.start], [span.end for span in spans if span.end]
    unfinished = any(span.start and not span.end for span in askers if span.id)
    counted = trace.innermost(lambda span: bool(span.input_tokens or span.output_tokens))
    searches = trace.innermost(lambda span: span.kind == "retriever" and span.output is not None)
    outermost = sorted(spans, key=lambda span: len(trace.above[span.id]))
    model = next((span.model for span in reversed(trace.calls or spans) if span.model), None)
    arguments = parsed(askers[0].input) if askers and askers[0].kind != "model" else None
    return {
        "id": request_id,
        "timestamp": min(starts, default=None),
        "input": question,
        "output": answer,
        "context": list(dict.fromkeys(text for span in searches for text in retrieved(span.output)))
        if searches
        else None,
        "tool_calls": calls or None,
        "turn": turn or None,
        "tools": (offered_tools(trace) or None) if wanted.tools else None,
        "tool_results": [as_text(parsed(span.output)) for span in trace.tools if span.output is not None] or None,
        "error": error,
        "latency_ms": round(1000 * (max(ends) - min(starts)), 3) if starts and ends and not unfinished else None,
        "cost_usd": _cost_usd(trace, counted),
        "input_tokens": _total(span.input_tokens for span in counted),
        "output_tokens": _total(span.output_tokens for span in counted),
        "session": next((span.session for span in outermost if span.session), None),
        "system": model,
        "model": model,
        "name": next((span.name for span in outermost if span.name), None),
        "arguments": arguments if isinstance(arguments, dict) else None,
        "metadata": nested({key: value for span in outermost[::-1] for key, value in (span.metadata or {}).items()}),
        "trace_parts": sum(1 + (span.input is not None) + ((span.output or span.error) is not None) for span in spans),
    }


def _question(trace: Trace) -> tuple[str | list[Message] | None, list[Span]]:
    """Return what the user sent, and the outermost spans that were given any input."""
    calls = trace.own_calls
    # A guard's or a formatter's input is not the user's, so only what leads to a model call is looked at.
    leading = {span.id for call in calls for span in (call, *trace.above[call.id])}
    line = [span for span in trace.spans if span.kind not in AIDS and (span.id in leading or not leading)]
    questions: dict[str, str | list[Message]] = {}
    for span in sorted(line, key=lambda span: len(trace.above[span.id])):
        if not any(outer.id in questions for outer in trace.above[span.id]) and (sent := asked(span.input)):
            questions[span.id] = sent
    askers = [span for span in line if span.id in questions]
    if not askers:
        return None, []
    question = questions[askers[0].id]
    # An application that keeps the history itself is given only the newest turn.
    if calls and calls[0].input != askers[0].input and not _has_history(question):
        prompt = asked(calls[0].input)
        if prompt and _has_history(prompt) and last_turn(prompt) == last_turn(question):
            question = prompt
    return question, askers


def _answer(trace: Trace, askers: list[Span]) -> tuple[str | None, str | None]:
    """Return the final text and the error. A failure that the application recovered from is no error."""
    if not askers:
        return None, None
    last = max(reversed(askers), key=lambda span: span.end or span.start or 0)
    last_call = trace.own_calls[-1] if trace.own_calls else last
    model_text = trace.answer(last_call) if last_call.kind == "model" else None
    if last_call.kind == "model" and isinstance(last_call.output, str) and trace.replies(last_call) is None:
        model_text = parsed(last_call.output) and last_call.output
    elif last_call.kind == "model" and (chunks := _chunks(last_call.output)):
        model_text = "".join(chunks)
    outward = [last, *trace.above[last.id]]
    text = next((reply for span in outward[::-1] if (reply := trace.answer(span, model_text))), None)
    error = next((span.error for span in outward if span.error), None)
    if text is None and error is None:
        inward = [*trace.above[last_call.id][::-1], last_call]
        text = next((reply for span in inward if (reply := trace.answer(span, model_text))), None)
        error = None if text else next((span.error for span in inward if span.error), None)
    return text, error


def _tool_calls(trace: Trace, askers: list[Span]) -> list[dict[str, Any]]:
    """Return the calls that the model asked for, or else those that were run."""
    replies = (message for span in trace.calls or askers[-1:] for message in trace.replies(span) or [])
    asked_for = [call for message in replies for call in message.get("tool_calls", [])]
    return asked_for or (tool_calls_in([call_of(span) for span in trace.tools]) if trace.tools else [])


def _cost_usd(trace: Trace, counted: list[Span]) -> float | None:
    """Add up the cost. It is unknown if any model call's is, since a part would pass for the whole."""
    priced = trace.innermost(lambda span: span.cost_usd is not None)
    ids = {span.id for span in priced}
    for span in counted:
        if span.kind == "model" and ids.isdisjoint(outer.id for outer in (span, *trace.above[span.id])):
            return None
    return _total(span.cost_usd for span in priced)


def _instructed(question: str | list[Message], asker: Span) -> str | list[Message]:
    """Add the system prompt that a model call was sent beside its messages."""
    system = instructions_in(object_in(asker.input)) if asker.kind == "model" else []
    sent = [{"role": "user", "content": question}] if isinstance(question, str) else question
    return [*system, *sent] if system and sent[0]["role"] != "system" else question


def _chunks(output: Any) -> list[str]:
    """A model writes one text, so a list of texts that is logged as its output is the chunks of a stream."""
    value = output.get("output") if isinstance(output, dict) else output
    return value if isinstance(value, list) and all(isinstance(chunk, str) for chunk in value) else []


def _has_history(question: str | list[Message]) -> bool:
    return isinstance(question, list) and any(message["role"] == "assistant" for message in question)


def _total(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None
