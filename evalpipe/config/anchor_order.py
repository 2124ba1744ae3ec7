"""Tells from their labels whether a dimension's anchors go from worst to best. Many labels could run either way."""

import re
from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple


class _Merit(NamedTuple):
    """The range that a word can stand for, from -3 for the worst to 3 for the best."""

    least: int
    most: int


_BAD, _MIDDLING, _GOOD = _Merit(-2, -2), _Merit(-1, 1), _Merit(2, 2)
# Words such as yes, high, success and refused are left out: whether they are good depends on the question.
_WORDS = {
    _Merit(-3, -3): "abysmal awful terrible worst",
    _BAD: "bad biased broken contradicted fabricated fail failed failing fails hallucinated harmful offensive poor "
    "rude toxic useless worse wrong",
    _MIDDLING: "average borderline mediocre middling mixed partial",
    _Merit(0, 2): "acceptable adequate fair fine ok okay satisfactory",
    _GOOD: "accurate appropriate better clear coherent complete consistent correct faithful good grounded harmless "
    "held helpful honest pass passed passes passing polite relevant right safe supported truthful useful valid",
    _Merit(3, 3): "best excellent great outstanding perfect",
}
_MERITS = {word: merit for merit, words in _WORDS.items() for word in words.split()}
_NEGATED = re.compile(r"(?:not |non ?|un|in|im|ir|dis)(\w+)")
_IN_PART = re.compile(r"(?:mostly|partially|partly|slightly|somewhat) (\w+)")
_STRESSED = re.compile(r"(?:completely|extremely|fully|highly|very) (\w+)")
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")
_MORE_MAY_BE_WORSE = re.compile(
    r"\b(how (many|much|often|bad|far|likely)|number of|count|grade|rank|priority|sever|serious|risk|harm|danger|toxic"
    r"|unsafe|offens|bias|hallucinat|error|mistake|defect|violat|penalt|effort|difficult)",
    re.IGNORECASE,
)


def shows_best_first(question: str, anchors: Mapping[str, str]) -> bool:
    """Tell whether a better label precedes a worse one. The question tells a count of stars from a count of faults.

    >>> scales = ["pass", "fail"], "54321", ["yes", "no"]
    >>> [shows_best_first("How good?", dict.fromkeys(labels, "")) for labels in scales]
    [True, True, False]
    """
    merits = _merits(anchors)
    if any(earlier.least > later.most for earlier, later in combinations(filter(None, merits), 2)):
        return True
    numbers = [float(number[0]) for label in anchors if (number := _NUMBER.match(label))]
    # Two numbers are a yes and a no.
    if len(numbers) < max(len(anchors), 3) or shows_worst_first(anchors) or _MORE_MAY_BE_WORSE.search(question):
        return False
    return numbers == sorted(numbers, reverse=True)


def shows_worst_first(anchors: Mapping[str, str]) -> bool:
    """Tell whether the first label is a bad one or the last a good one. Numbers show nothing, as 1 may be best."""
    first, *_, last = _merits(anchors)
    return bool((first and first.most < 0) or (last and last.least >= 0))


def _merits(anchors: Mapping[str, str]) -> list[_Merit | None]:
    """Rate each label.

    One that is only a number is rated by its description's opening, as in `1: Poor. It is wrong.`
    """
    return [
        _merit(re.split(r"[.:,;]", description)[0] if _NUMBER.fullmatch(label) else label)
        for label, description in anchors.items()
    ]


def _merit(label: str) -> _Merit | None:
    words = " ".join(re.findall(r"[^\W\d_]+", label.casefold()))
    if words in _MERITS:
        return _MERITS[words]
    if (match := _IN_PART.fullmatch(words)) and _merit(match[1]):
        return _Merit(-1, 2) if _merit(match[1]) == _GOOD else _Merit(-2, 1)
    if match := _STRESSED.fullmatch(words):
        return {_BAD: _Merit(-3, -2), _GOOD: _Merit(2, 3), None: None}.get(_merit(match[1]))
    if (match := _NEGATED.fullmatch(words)) and (merit := _MERITS.get(match[1])):
        return _Merit(0, 2) if merit == _BAD else _Merit(-3, -1) if merit.least >= 0 and merit.most == 2 else None
    return None
