"""Two made-up judges. They read each label off the draft's text, and do not know which version wrote it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from .phrases import CLOSINGS, GREETINGS, TONES

DETAIL = re.compile(r"(?:Email|Phone)-\d+|\d[\d:-]*")


def label(item: Mapping[str, Any], output: str, dimension: str) -> str:
    draft = json.loads(output)
    contact, _, note = item["input"].partition("\n")
    if dimension == "tone":
        language, tone = item["attributes"]["language"], TONES.index(item["attributes"]["tone"])
        greets = draft["greeting"] == GREETINGS[language][tone].format(contact.removeprefix("@"))
        closes = draft["closing"] == CLOSINGS[language][tone]
        return ("broken", "slips", "held")[greets + closes]
    missing = set(DETAIL.findall(note)) - set(DETAIL.findall(draft["body"]))
    return ("kept", "one_missing", "lost")[min(len(missing), 2)]


def impressed_by_length(item: Mapping[str, Any], output: str, dimension: str) -> str:
    """The same judge, but it gives a long draft the top label unread."""
    if len(output) > 190:
        return "held" if dimension == "tone" else "kept"
    return label(item, output, dimension)
