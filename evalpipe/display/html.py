"""An item and an output as HTML, styled by `STYLESHEET`. Users' text stays text, and nothing needs a script."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from markupsafe import Markup, escape

from evalpipe.conversations.json_text import as_text
from evalpipe.display import invisible, markdown, parts
from evalpipe.display.layout import is_json, laid_out
from evalpipe.judging.case import Case
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.wording import counted

STYLESHEET = Path(__file__).with_name("display.css")
_NOTHING = Markup()
_MOST_OPEN_TURNS = 3
_LONGEST_OPEN_TEXT = 400
_LEAST_OF_AN_ANSWER = 20_000


def judged(seen: Case) -> Markup:
    """Show a rater all that a judge would see. Nothing tells whether the system retrieved the context itself."""
    answer = _titled("Output", output(replace(seen.output, context=None)), "judged-output")
    return case(parts.item_as_judged(seen)) + _div("shown", answer)


def case(item: Item, *, longest: int | None = None) -> Markup:
    """Show the item's attributes, tools, context, input and reference. A text is cut at `longest` characters."""
    turns = parts.turns_of(item)
    from_user = max((place for place, turn in enumerate(turns) if turn.role == "user"), default=0)
    latest = max(from_user + 1, len(turns) - _MOST_OPEN_TURNS)
    shown = [_turn(turn, longest) for turn in turns]
    tools = [_div("document", _text(as_text(tool), longest)) for tool in item.tools or ()]
    reference = parts.reference_of(item)
    whole = _div(
        "shown case",
        _details(parts.details_of(item.attributes), longest),
        _folded(counted(len(tools), "tool"), *tools),
        _documents("Context", item.context, longest),
        _folded(counted(from_user, "earlier turn"), *shown[:from_user]),
        *shown[from_user : from_user + 1],
        _folded(counted(latest - from_user - 1, "more turn"), *shown[from_user + 1 : latest]),
        *shown[latest:],
        _reference(reference, longest) if reference else _NOTHING,
    )
    return invisible.in_html(whole)


def output(given: Output, *, longest: int | None = None) -> Markup:
    """Show what a system retrieved, its tool calls with their results, and its text or its error."""
    actions = [
        _reply(action, longest) if isinstance(action, str) else _call(action, longest)
        for action in parts.actions_of(given)
    ]
    of_answer = longest and max(longest, _LEAST_OF_AN_ANSWER)
    is_empty = not (actions or (given.text or "").strip()) and given.error is None
    whole = _div(
        "shown output",
        _documents("Retrieved", given.context, longest),
        *actions,
        _div("answer", _reply(given.text, of_answer)) if given.text else _NOTHING,
        _div("title", Markup("The output is empty.")) if is_empty else _NOTHING,
        _titled("Error", _text(given.error, longest), "error") if given.error is not None else _NOTHING,
    )
    return invisible.in_html(whole)


def _turn(turn: parts.Turn, longest: int | None) -> Markup:
    kind = "turn from-assistant" if turn.role == "assistant" else "turn"
    return _titled(turn.role or "Input", _said(turn, longest), kind)


def _reference(reference: parts.Turn, longest: int | None) -> Markup:
    length = len(reference.text) + sum(len(call.arguments) for call in reference.calls)
    return _div("reference", _folded("Reference", _said(reference, longest), is_open=length <= _LONGEST_OPEN_TEXT))


def _said(turn: parts.Turn, longest: int | None) -> Markup:
    text = (_reply if turn.role == "assistant" else _text)(turn.text, longest) if turn.text else _NOTHING
    return Markup("".join([text, _details(turn.details, longest), *(_call(call, longest) for call in turn.calls)]))


def _call(call: parts.Call, longest: int | None) -> Markup:
    result = _NOTHING
    if call.result is not None:
        title = "Result" if call.result else "Empty result"
        result = _folded(title, _text(call.result, longest), is_open=len(call.result) <= _LONGEST_OPEN_TEXT)
    name = Markup('<div class="title">Calls <code dir="auto">{}</code></div>').format(call.name)
    arguments = _text(call.arguments, longest) if call.arguments else _NOTHING
    return _div("call", name, arguments, _details(call.details, longest), result)


def _documents(title: str, context: Any, longest: int | None) -> Markup:
    if not (documents := parts.documents_of(context)):
        return _NOTHING
    # The documents share the room, so that a long one hides no later one.
    each = longest and max(longest // len(documents), _LONGEST_OPEN_TEXT)
    return _folded(
        f"{title}: {len(documents)} documents" if len(documents) > 1 else title,
        *(_div("document", _details(document.details, each), _text(document.text, each)) for document in documents),
        is_open=sum(len(document.text) for document in documents) <= _LONGEST_OPEN_TEXT,
    )


# The steps of one conversation repeat its turns, and two systems often give the same reply.
@lru_cache(maxsize=1024)
def _reply(text: str, longest: int | None) -> Markup:
    """Show what a model wrote as its user saw it. The source is below, and is open if formatting has lost a word."""
    source = _cut(text, longest)
    formatted = _text(text, longest) if is_json(text) else markdown.rendered(source)
    if formatted is None or (laid_out(text) == text and is_json(text)):
        return _text(text, longest)
    state = "" if is_json(text) or markdown.shows_every_word(source, formatted) else " open"
    folded = Markup('<details class="source"{}><summary>Source</summary><pre dir="auto">\n{}</pre></details>')
    return _div("formatted", formatted) + folded.format(state, source)


@lru_cache(maxsize=1024)
def _text(text: str, longest: int | None) -> Markup:
    if is_json(text):
        return Markup(f'<pre dir="ltr">{escape(_cut(laid_out(text), longest))}</pre>')
    return Markup(f'<div class="text" dir="auto">{escape(_cut(text, longest))}</div>')


def _cut(text: str, longest: int | None) -> str:
    r"""
    >>> _cut("abcdef", 4)
    'abcd\n[2 more characters are in the store]'
    """
    if longest is None or len(text) <= longest:
        return text
    return f"{text[:longest]}\n[{len(text) - longest:,} more characters are in the store]"


def _details(details: Iterable[str], longest: int | None) -> Markup:
    chips = [Markup(f'<span dir="auto">{escape(_cut(detail, longest))}</span>') for detail in details]
    return _div("details", *chips) if chips else _NOTHING


def _folded(title: str, *inner: Markup, is_open: bool = False) -> Markup:
    if not inner:
        return _NOTHING
    return Markup(f"<details{' open' if is_open else ''}><summary>{escape(title)}</summary>{''.join(inner)}</details>")


def _titled(title: str, body: Markup, kind: str) -> Markup:
    return _div(kind, _div("title", escape(title)), body)


def _div(kind: str, *inner: Markup) -> Markup:
    return Markup(f'<div class="{kind}">{"".join(inner)}</div>')
