"""Finds the items that a system has been shown, exactly or with light edits. Their scores only measure recall."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import regex
from rapidfuzz import fuzz, process

from evalpipe.privacy.json_text import unescaped
from evalpipe.tasksets.item import Item

# Anything shorter, such as "where is my card", anyone might write.
FEWEST_WORDS = 6
# A long input is known by its end: its start is often a template, which a prompt may well share.
_MOST_WORDS = 120
_WINDOW = 8 * _MOST_WORDS
_NAMES = regex.compile(r"(?<= )(?:(?:contact|name) 0\d\d )+")
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{L}\p{M}\p{N}]+")


def words(text: str) -> list[str]:
    """Split a text into words, ignoring case, spacing, punctuation and JSON's escapes.

    >>> words("Where’s my  CARD?\\\\nİade")
    ['where', 's', 'my', 'card', 'i̇ade']
    """
    return _WORD.findall(unicodedata.normalize("NFKC", unescaped(text)[0]).casefold())


def telling_words(item: Item) -> list[str]:
    """Return the words by which an item is recognised: the last ones that the user wrote."""
    return words(last_asked(item.input))[-_MOST_WORDS:]


class Detector:
    def __init__(self, items: Sequence[Item]) -> None:
        asked = {item.item_id: telling_words(item) for item in items}
        self._ids: dict[str, list[str]] = defaultdict(list)
        for item_id, item_words in asked.items():
            if len(item_words) >= FEWEST_WORDS:
                self._ids[" ".join(item_words)].append(item_id)
        self._texts = list(self._ids)
        self._pairs = [set(pairwise(text.split())) for text in self._texts]
        self._index: dict[tuple[str, str], list[int]] = defaultdict(list)
        for number, pairs in enumerate(self._pairs):
            for pair in pairs:
                self._index[pair].append(number)
        self._needed = cache(self._similarity_needed)

    def found_in(self, lines: Iterable[str]) -> set[str]:
        """Return the ids of the items that the text holds."""
        matched: set[int] = set()
        for window in _windows(lines):
            passage = f" {' '.join(window)} "
            shared = Counter(number for pair in self._index.keys() & pairwise(window) for number in self._index[pair])
            for number, count in shared.items():
                if number not in matched and 3 * count >= len(self._pairs[number]) and self._holds(passage, number):
                    matched.add(number)
        return {item_id for number in matched for item_id in self._ids[self._texts[number]]}

    def _holds(self, passage: str, number: int) -> bool:
        text = f" {self._texts[number]} "
        if text in passage or _holds_with_names(passage, text):
            return True
        # Padded, so that a passage shorter than the item is not looked for inside the item.
        similarity = fuzz.partial_ratio(text, passage.center(len(passage) + 2 * len(text), "\0"))
        return similarity >= _least_similarity(len(text.split())) and similarity > self._needed(number)

    def _similarity_needed(self, number: int) -> float:
        """Return how similar a passage must be to count as this item.

        Where traffic follows a template, any example resembles many items, so it must be much closer than the next item
        is.
        """
        text = self._texts[number]
        others = self._texts[:number] + self._texts[number + 1 :]
        nearest = process.extractOne(text, others, scorer=fuzz.ratio)
        return 100 - (100 - nearest[1]) / 3 if nearest else 0


def _holds_with_names(passage: str, text: str) -> bool:
    """Tell whether the passage holds the text with real names where the text has pseudonyms.

    >>> _holds_with_names(" hi this is maria de lopez about my order ", " hi this is contact 001 about my order ")
    True
    """
    pieces = _NAMES.split(text)
    if len(pieces) == 1 or len(" ".join(pieces).split()) < FEWEST_WORDS:
        return False
    return bool(regex.search(r"(?:\S+ ){1,4}".join(map(regex.escape, pieces)), passage))


def _least_similarity(word_count: int) -> float:
    """Two people often write nearly the same short sentence, so a short one may differ by little more than a typo.

    >>> _least_similarity(6), _least_similarity(10), _least_similarity(30)
    (95, 90.0, 85)
    """
    return min(95, max(85, 115 - 2.5 * word_count))


def last_asked(asked: str | list[dict[str, Any]]) -> str:
    """Return what the user said last. A conversation's system message belongs to the prompt, and is ignored."""
    if isinstance(asked, str):
        return asked
    content = next((message.get("content") for message in reversed(asked) if message.get("role") == "user"), None)
    if isinstance(content, list):
        return " ".join(str(part.get("text") or "") if isinstance(part, dict) else str(part) for part in content)
    return str(content or "")


def _windows(lines: Iterable[str]) -> Iterator[list[str]]:
    """Yield runs of words that overlap by enough for any item to lie whole in one of them."""
    held: list[str] = []
    step = _WINDOW - 2 * _MOST_WORDS
    for line in lines:
        held += words(line)
        starts = range(0, len(held) - _WINDOW + 1, step)
        yield from (held[start : start + _WINDOW] for start in starts)
        del held[: len(starts) * step]
    yield held
