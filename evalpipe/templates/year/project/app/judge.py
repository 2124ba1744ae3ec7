"""A made-up judge. It reads each label off the reply's text, and does not know which version wrote it."""

from collections.abc import Mapping
from typing import Any

from .phrases import ANSWERS, COURTESIES

ANCHORS = {"answers": ("neither", "one", "both"), "warmth": ("cold", "polite", "friendly", "warm")}


def label(item: Mapping[str, Any], output: str, dimension: str) -> str:
    language = item["attributes"]["language"]
    due = [answer for asked, answer in ANSWERS[language].items() if asked in item["input"]]
    wanted = due if dimension == "answers" else COURTESIES[language]
    return ANCHORS[dimension][sum(sentence in output for sentence in wanted)]
