"""Assembles a request's spans into one row. No token and no cost is counted twice."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any

from evalpipe.conversations.json_text import parsed
from evalpipe.conversations.messages import Message, after_last_turn, as_text, tool_calls_in
from evalpipe.traffic.readers.traces.exchange import answered, asked, last_turn, retrieved, said
from evalpipe.traffic.readers.traces.span import Span
from evalpipe.traffic.readers.traces.values import nested

_FACTS = [field.name for field in fields(Span) if field.name != "metadata"]
_AIDS = ("tool", "retriever", "embedding")
_MOST_ANCESTORS = 200


def row_of(request_id: str | None, parts: Iterable[Span], *, with_turn: bool = False) -> dict[str, Any] | None:
    """Make a request's row, or return None for a trace that has nothing to do with a model, such as a health check."""
    trace = _Trace(parts)
    spans = trace.spans
    if not any(span.kind in ("model", "agent") or span.input is not None for span in spans if span.kind not in _AIDS):
        return None
    question, askers = trace.question()
    answer, error = trace.answer(askers)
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
        "tool_calls": trace.tool_calls() or None,
        "turn": trace.turn(question, answer) if with_turn else None,
        "tool_results": [as_text(parsed(span.output)) for span in trace.tools if span.output is not None] or None,
        "error": error,
        "latency_ms": round(1000 * (max(ends) - min(starts)), 3) if starts and ends and not unfinished else None,
        "cost_usd": trace.cost_usd(counted),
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


class _Trace:
    def __init__(self, parts: Iterable[Span]) -> None:
        by_id: dict[str, Span] = {}
        for part in parts:
            if (span := by_id.setdefault(part.id, part)) is not part:
                _update(span, part)
        self.spans = sorted(by_id.values(), key=lambda span: (span.start or 0, span.id))
        self.above = {span.id: _ancestors(span, by_id) for span in self.spans}
        self.calls = self.innermost(lambda span: span.kind == "model")
        self.tools = self.innermost(lambda span: span.kind == "tool")
        # A guard's or a formatter's input is not the user's, so only what leads to a model call is looked at.
        leading = {span.id for call in self.calls for span in (call, *self.above[call.id])}
        self._line = [span for span in self.spans if span.kind not in _AIDS and (span.id in leading or not leading)]

    def innermost(self, has_it: Callable[[Span], bool]) -> list[Span]:
        """Return the spans that pass the test, less those that repeat or sum the spans inside them."""
        passing = [span for span in self.spans if has_it(span)]
        repeating = set()
        for span in passing:
            beyond_tool = False
            for outer in self.above[span.id]:
                # A model call that ran a tool is not the same call as one that the tool made.
                if not (outer.kind == "model" and (beyond_tool or span.kind in _AIDS)):
                    repeating.add(outer.id)
                beyond_tool = beyond_tool or outer.kind == "tool"
        return [span for span in passing if span.id not in repeating]

    def question(self) -> tuple[str | list[Message] | None, list[Span]]:
        """Return what the user sent, and the outermost spans that were given any input."""
        questions: dict[str, str | list[Message]] = {}
        for span in sorted(self._line, key=lambda span: len(self.above[span.id])):
            if not any(outer.id in questions for outer in self.above[span.id]) and (sent := asked(span.input)):
                questions[span.id] = sent
        askers = [span for span in self._line if span.id in questions]
        if not askers:
            return None, []
        question = questions[askers[0].id]
        # An application that keeps the history itself is given only the newest turn.
        if self.calls and self.calls[0] is not askers[0] and not _has_history(question):
            prompt = asked(self.calls[0].input)
            if prompt and _has_history(prompt) and last_turn(prompt) == last_turn(question):
                question = prompt
        return question, askers

    def answer(self, askers: list[Span]) -> tuple[str | None, str | None]:
        """Return the final text and the error. A failure that the application recovered from is no error."""
        if not askers:
            return None, None
        last = max(reversed(askers), key=lambda span: span.end or span.start or 0)
        last_call = self.calls[-1] if self.calls else last
        model_text = answered(last_call.output) if last_call.kind == "model" else None
        if last_call.kind == "model" and isinstance(last_call.output, str) and said(last_call.output) is None:
            model_text = parsed(last_call.output) and last_call.output
        outward = [last, *self.above[last.id]]
        text = next((reply for span in outward[::-1] if (reply := answered(span.output, model_text))), None)
        error = next((span.error for span in outward if span.error), None)
        if text is None and error is None:
            inward = [*self.above[last_call.id][::-1], last_call]
            text = next((reply for span in inward if (reply := answered(span.output, model_text))), None)
            error = None if text else next((span.error for span in inward if span.error), None)
        return text, error

    def tool_calls(self) -> list[dict[str, Any]]:
        """Return the calls that the model asked for, or else those that were run."""
        replies = (message for span in self.calls for message in said(span.output) or [])
        ran = ({"id": span.id, "name": span.name, "arguments": parsed(span.input)} for span in self.tools)
        return [call for message in replies for call in message.get("tool_calls", [])] or tool_calls_in(list(ran))

    def turn(self, question: str | list[Message] | None, answer: str | None) -> list[Message] | None:
        """Return the assistant's messages and the tools' results from the question to the answer, if a tool was called.

        The last model call that was sent the question has them in its input. Otherwise they are put together from
        each call's reply and the tools' spans.
        """
        if not (question and (calls := self.tool_calls())):
            return None
        turn = self._turn_as_sent(question)
        if sum(len(message.get("tool_calls", ())) for message in turn) < len(calls):
            replies = [
                message for span in self.calls for message in said(span.output) or [] if message.get("tool_calls")
            ]
            turn = self._with_results(replies or [{"role": "assistant", "content": None, "tool_calls": calls}])
        if turn[-1]["role"] == "assistant" and not turn[-1].get("tool_calls"):
            turn.pop()
        is_said = turn[-1]["role"] == "assistant" and turn[-1]["content"] == answer
        return turn if answer is None or is_said else [*turn, {"role": "assistant", "content": answer}]

    def _turn_as_sent(self, question: str | list[Message]) -> list[Message]:
        for call in reversed(self.calls):
            if isinstance(sent := asked(call.input), list) and last_turn(sent) == last_turn(question):
                known = question[after_last_turn(question) :] if isinstance(question, list) else []
                return [*sent[after_last_turn(sent) + len(known) :], *(said(call.output) or [])]
        return []

    def _with_results(self, replies: list[Message]) -> list[Message]:
        waiting, turn = [span for span in self.tools if span.output is not None], []
        for reply in replies:
            turn.append(reply)
            for call in reply["tool_calls"]:
                named = [span for span in waiting if span.name == call["function"]["name"]]
                arguments = parsed(call["function"]["arguments"])
                if span := min(named, key=lambda span: parsed(span.input) != arguments, default=None):
                    waiting.remove(span)
                    turn.append({"role": "tool", "content": as_text(parsed(span.output)), "tool_call_id": call["id"]})
        return turn

    def cost_usd(self, counted: list[Span]) -> float | None:
        """Add up the cost. It is unknown if any model call's is, since a part would pass for the whole."""
        priced = self.innermost(lambda span: span.cost_usd is not None)
        ids = {span.id for span in priced}
        for span in counted:
            if span.kind == "model" and ids.isdisjoint(outer.id for outer in (span, *self.above[span.id])):
                return None
        return _total(span.cost_usd for span in priced)


def _update(span: Span, later: Span) -> None:
    for name in _FACTS:
        if (value := getattr(later, name)) is not None:
            setattr(span, name, value)
    span.metadata = (span.metadata or {}) | (later.metadata or {})


def _ancestors(span: Span, by_id: dict[str, Span]) -> list[Span]:
    """List the spans above this one, the nearest first. The span with no id is the trace itself, above all others."""
    chain: dict[str, Span] = {span.id: span}
    while (outer := by_id.get(span.parent or "") or by_id.get("")) and outer.id not in chain:
        if len(chain) > _MOST_ANCESTORS:
            break
        span = chain[outer.id] = outer
    return list(chain.values())[1:]


def _has_history(question: str | list[Message]) -> bool:
    return isinstance(question, list) and any(message["role"] == "assistant" for message in question)


def _total(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None
