"""A stand-in for a model judge. It reads atmosphere as the second wording has it."""

import re
from typing import Any

ANCHORS = {"offer": ("neither", "one", "both"), "atmosphere": ("flat", "some", "rich")}
_SIGNS = {"offer": r"\$\d+|\w+day", "atmosphere": r"Candles|smell|piano|Rain"}


def label(item: dict[str, Any], output: str, dimension: str) -> str:
    return ANCHORS[dimension][min(len(re.findall(_SIGNS[dimension], output)), 2)]
