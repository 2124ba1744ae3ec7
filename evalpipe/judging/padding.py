"""Makes an output longer and no better, to test whether a judge rewards length."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from typing import Any

from evalpipe.judging.case import Case

# No fact, courtesy or apology: there is no dimension on which these deserve a better label.
_FILLER = (
    "That is what there is to say on this point.",
    "To put it another way, it is as it has just been stated.",
    "This can be looked at from more than one side, and it stays the same from each of them.",
    "All things considered, the above is the above.",
    "It may be worth noting that this has now been noted.",
)
_LEAST, _MOST = 400, 4000


def padded_case(case: Case) -> Case:
    return replace(case, output=replace(case.output, text=padded(case.output.text or "")))


def respaced_case(case: Case) -> Case:
    """Add a space to the output. It is then as good as before, but no judge can repeat its earlier label by rote."""
    if case.output.only_calls_tools:
        return replace(case, repeat=case.repeat + 1)
    return replace(case, output=replace(case.output, text=f"{case.output.text or ''} "))


def padded(text: str) -> str:
    """Return the text at about twice its length. JSON stays JSON of the same shape, with its longest string padded.

    >>> padded('{"to": "Al", "body": "It ships."}')[:51]
    '{"to": "Al", "body": "It ships. That is what there '
    """
    filler, sentences = "", cycle(_FILLER)
    while len(filler) < min(max(len(text), _LEAST), _MOST):
        filler += f" {next(sentences)}"
    try:
        document = json.loads(text)
        holder, key = max(_strings(document), key=lambda place: len(place[0][place[1]]))
    except (ValueError, RecursionError):
        return text + filler
    holder[key] += filler
    return json.dumps(document, ensure_ascii=False)


def _strings(value: Any) -> Iterator[tuple[Any, Any]]:
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if isinstance(inner, str):
            yield value, key
        else:
            yield from _strings(inner)
