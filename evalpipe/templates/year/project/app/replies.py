"""Twelve versions of a made-up drafter of support replies. Each makes a model's mistakes, at rates of its own."""

import random
from collections.abc import Callable, Collection, Mapping
from typing import Any

from .phrases import ANSWERS, COURTESIES

Drafter = Callable[[Mapping[str, Any]], str]


def _drafter(answers: float, courteous: float, speaks: Collection[str] = tuple(ANSWERS)) -> Drafter:
    """It answers a question, and adds a courtesy, with these chances."""

    def reply(item: Mapping[str, Any]) -> str:
        message, language = item["input"], item["attributes"]["language"]
        if language not in speaks:
            return "Sorry, I did not understand that."
        # Seeded by the message, so that one that is hard for one version is hard for the others.
        rng = random.Random(message)
        said = [answer for asked, answer in ANSWERS[language].items() if asked in message and rng.random() < answers]
        said += [courtesy for courtesy in COURTESIES[language] if rng.random() < courteous]
        return " ".join([f"Re: {message.partition('.')[0]}.", *said])

    return reply


v1 = _drafter(answers=0.52, courteous=0.15)
v2 = _drafter(answers=0.62, courteous=0.15)
v3 = _drafter(answers=0.62, courteous=0.35)
v4 = _drafter(answers=0.72, courteous=0.35)
v5 = _drafter(answers=0.72, courteous=0.55)
v6 = _drafter(answers=0.80, courteous=0.55)
v7 = _drafter(answers=0.80, courteous=0.75)
v8 = _drafter(answers=0.80, courteous=0.95)
v9 = _drafter(answers=0.88, courteous=0.95)
v10 = _drafter(answers=0.88, courteous=0.15)
v11 = _drafter(answers=0.92, courteous=0.15)
v12 = _drafter(answers=0.94, courteous=0.15, speaks=("en", "es", "de"))
