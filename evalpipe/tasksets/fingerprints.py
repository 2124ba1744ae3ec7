"""Makes keyed digests of a sealed input, which show that a text quotes it without the input being read.

Each is of six words, and they are laid end to end. Digests of shorter or overlapping runs could be guessed a word at a
time by whoever holds the key, which would give the input away.
"""

import hashlib
from collections.abc import Iterable, Sequence

from evalpipe.tasksets.contamination import FEWEST_WORDS, telling_words, words
from evalpipe.tasksets.item import Item


def fingerprint(item: Item, key: bytes) -> list[str]:
    """Return the digests of an item's input. There are none if it is so short that anyone might write it."""
    return sorted(_digests(telling_words(item), key, step=FEWEST_WORDS))


def quotes_any(text: str, fingerprints: Iterable[Sequence[str]], key: bytes) -> bool:
    """Tell whether the text holds at least half of the six-word runs of any one input."""
    held = _digests(words(text), key, step=1)
    return any(runs and 2 * len(held.intersection(runs)) >= len(runs) for runs in fingerprints)


def _digests(text: Sequence[str], key: bytes, step: int) -> set[str]:
    runs = (text[start : start + FEWEST_WORDS] for start in range(0, len(text) - FEWEST_WORDS + 1, step))
    return {hashlib.sha256(key + b" run " + " ".join(run).encode(errors="replace")).hexdigest()[:12] for run in runs}
