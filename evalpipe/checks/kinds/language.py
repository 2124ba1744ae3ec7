"""The check on the output's language. It fails only when the detector is sure, and says nothing on short text."""

import re
from functools import cache
from typing import Annotated

from pydantic import AfterValidator

from evalpipe.checks.kind import Finding, kind
from evalpipe.checks.kinds.text import Phrases
from evalpipe.checks.subject import Subject, Undecidable, shown
from evalpipe.languages import language_identifier

# In UTF-8, so that a script that says more with each character needs fewer of them.
_FEWEST_BYTES = 40
_LONGEST = 2000
_SURE = 0.5
_RULED_OUT = 0.001
_NOT_WORDS = r"(?s)```.*?```|https?://\S+|[A-Za-z]+-\d+|[\d_]+"
# The detector splits these finer than a locale does.
_VARIETIES = {"zh": ("wuu", "yue"), "ar": ("arz", "ary"), "no": ("nn",), "en": ("pcm",)}


def _look_like_codes(codes: list[str]) -> list[str]:
    """Check only the form of the codes, since every command validates options and the detector is slow to load."""
    for code in codes:
        if not re.fullmatch(r"[A-Za-z]{2,3}([-_].*)?", code):
            raise ValueError(f"{shown(code)} is not a language code. Write one such as en or pt-BR")
    return codes


@kind("to be in the language {codes}")
def language(subject: Subject, codes: Annotated[Phrases, AfterValidator(_look_like_codes)]) -> Finding:
    """It is in one of the languages, such as `en` or `pt-BR`.

    The detector is py3langid, and a region is ignored. The check abstains on under 40 bytes of words, not counting
    links, code blocks and numbers. It fails only when another language is at least 50% likely and the wanted ones
    together are under 0.1%, and it abstains when it is less sure.
    """
    wanted = [re.split("[-_]", code.lower())[0].replace("nb", "no") for code in codes]
    if unknown := [code for code in wanted if code not in _known()]:
        raise Undecidable(f"that {shown(unknown[0])} is no language code that is known, as en and pt-BR are")
    words = " ".join(re.sub(_NOT_WORDS, " ", subject.prose[:_LONGEST]).split())
    if len(words.encode()) < _FEWEST_BYTES:
        return None
    likeliest, chance = language_identifier().classify(words)
    if likeliest in wanted:
        return (True, shown(subject.prose)) if chance >= _SURE else None
    chances = dict(language_identifier().rank(words))
    together = sum(chances.get(variety, 0) for code in wanted for variety in (code, *_VARIETIES.get(code, ())))
    if together >= _SURE:
        return True, shown(subject.prose)
    return (False, f"{likeliest}: {shown(subject.prose)}") if chance >= _SURE and together < _RULED_OUT else None


@cache
def _known() -> frozenset[str]:
    return frozenset(language_identifier().labels)
