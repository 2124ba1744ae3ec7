"""Four versions of a made-up drafter. Each makes a model's mistakes, at rates of its own."""

import json
import random
from collections.abc import Mapping
from typing import Any

from .phrases import CLOSINGS, GREETINGS, TONES


def v1(item: Mapping[str, Any]) -> str:
    """In production."""
    return _draft(item, slips=0.22, forgets=0.2)


def v2(item: Mapping[str, Any]) -> str:
    """Better on both counts."""
    return _draft(item, slips=0.13, forgets=0.1)


def v3(item: Mapping[str, Any]) -> str:
    """As good as v2, but a long draft comes in a code fence."""
    draft = v2(item)
    return f"```json\n{draft}\n```" if len(draft) > 180 else draft


def v4(item: Mapping[str, Any]) -> str:
    """The best by far, except in formal Japanese, where it never finds the tone."""
    attributes = item["attributes"]
    is_formal_japanese = (attributes["tone"], attributes["language"]) == ("formal", "ja")
    return _draft(item, slips=1 if is_formal_japanese else 0.04, forgets=0.05)


def _draft(item: Mapping[str, Any], slips: float, forgets: float) -> str:
    language, tone = item["attributes"]["language"], TONES.index(item["attributes"]["tone"])
    contact, *sentences = item["input"].splitlines()
    # Seeded by the note, so that a note that is hard for one version is hard for the others.
    rng = random.Random(item["input"])
    greeting, closing = ((tone + 1) % len(TONES) if rng.random() < slips else tone for _ in range(2))
    if len(sentences) > 1 and rng.random() < forgets:
        sentences.pop()
    draft = {
        "greeting": GREETINGS[language][greeting].format(contact.removeprefix("@")),
        "body": " ".join(sentences),
        "closing": CLOSINGS[language][closing],
    }
    return json.dumps(draft, ensure_ascii=False)
