"""A made-up judge. It reads each label off the draft's text, and does not know which version wrote it."""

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
