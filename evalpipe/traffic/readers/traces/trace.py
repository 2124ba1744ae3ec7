"""Puts the parts of a trace's spans together, and says which span lies inside which."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import cached_property

from evalpipe.conversations.messages import Message
from evalpipe.traffic.readers.traces.exchange import answered, said
from evalpipe.traffic.readers.traces.span import Span

AIDS = ("tool", "guard", "retriever", "embedding")
"""The kinds of span that serve a request's model calls. Their input is never the user's."""
_DELEGATES = ("tool", "guard")
_FACTS = [field.name for field in fields(Span) if field.name != "metadata"]
_MOST_ANCESTORS = 200


class Trace:
    def __init__(self, parts: Iterable[Span]) -> None:
        by_id: dict[str, Span] = {}
        for part in parts:
            if (span := by_id.setdefault(part.id, part)) is not part:
                _update(span, part)
        self.spans = sorted(by_id.values(), key=lambda span: (span.start or 0, span.id))
        self.above = {span.id: _ancestors(span, by_id) for span in self.spans}
        self.calls = self.innermost(lambda span: span.kind == "model")
        self.tools = self.innermost(lambda span: span.kind == "tool")
        self.own_calls = self._least_delegated(self.calls) if self.calls[1:] else self.calls
        """The model calls, less those that a tool, a sub-agent behind a tool, or a guardrail made."""
        self._replies: dict[str, list[Message] | None] = {}

    @cached_property
    def own_tools(self) -> list[Span]:
        """The tools that were run, less those that another tool ran and those that hold the whole request."""
        holding = {outer.id for call in self.own_calls for outer in self.above[call.id]}
        return self._least_delegated([span for span in self.spans if span.kind == "tool" and span.id not in holding])

    def replies(self, span: Span) -> list[Message] | None:
        """Return the messages of a span's output. Reading them is the slowest part of a row, so it is done once."""
        if span.id not in self._replies:
            self._replies[span.id] = said(span.output)
        return self._replies[span.id]

    def answer(self, span: Span, model_text: str | None = None) -> str | None:
        return None if span.output is None else answered(span.output, self.replies(span), model_text)

    def innermost(self, has_it: Callable[[Span], bool]) -> list[Span]:
        """Return the spans that pass the test, less those that repeat or sum the spans inside them."""
        passing = [span for span in self.spans if has_it(span)]
        if len(passing) < 2:
            return passing
        repeating = set()
        for span in passing:
            beyond_tool = False
            for outer in self.above[span.id]:
                # A model call that ran a tool is not the same call as one that the tool made.
                if not (outer.kind == "model" and (beyond_tool or span.kind in AIDS)):
                    repeating.add(outer.id)
                beyond_tool = beyond_tool or outer.kind in _DELEGATES
        return [span for span in passing if span.id not in repeating]

    def _least_delegated(self, spans: list[Span]) -> list[Span]:
        depths = [[outer.kind in _DELEGATES for outer in self.above[span.id]].count(True) for span in spans]
        least = min(depths, default=0)
        return [span for span, depth in zip(spans, depths, strict=True) if depth == least]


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
