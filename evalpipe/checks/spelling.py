"""Gives text that reads the same one spelling."""

import re
import unicodedata
from functools import lru_cache

_PLAIN = dict.fromkeys("‘’‚‛ʼ", "'") | dict.fromkeys("“”„‟", '"') | dict.fromkeys("‐‑‒–−", "-")
_VARIATION_SELECTORS = re.compile("[\ufe00-\ufe0f]")
# Unicode would also make 10² into 102, which reads differently.
_MEANINGFUL_FORMS = ("<super>", "<sub>", "<fraction>", "<circle>")


def folded(text: str, ignore_case: bool) -> str:
    """Remove ligatures, special spaces, curly quotes and invisible characters.

    With `ignore_case`, Turkish dotted and dotless i are one letter too.

    >>> folded("It’s the ﬁle of 10²", ignore_case=False)
    "It's the file of 10²"
    """
    text = text.replace("\r\n", "\n")
    if text.isascii():
        return text.lower() if ignore_case else text
    text = unicodedata.normalize("NFC", text.translate({ord(character): _plain(character) for character in set(text)}))
    return text.replace("İ", "i").replace("ı", "i").casefold() if ignore_case else text


def folded_to_find(value: str, text: str, ignore_case: bool) -> tuple[str, str]:
    """Return both, ready to compare. A value of punctuation alone, such as a curly quote to ban, is taken literally."""
    if any(map(str.isalnum, value)):
        return folded(value, ignore_case), _folded_text(text, ignore_case)
    return value, text


# One output is searched for many values in a row.
_folded_text = lru_cache(maxsize=2)(folded)


@lru_cache(maxsize=8192)
def _plain(character: str) -> str:
    if unicodedata.category(character) == "Cf" or _VARIATION_SELECTORS.match(character):
        return ""
    if unicodedata.decomposition(character).startswith(_MEANINGFUL_FORMS):
        return character
    return _PLAIN.get(character) or unicodedata.normalize("NFKC", character)
