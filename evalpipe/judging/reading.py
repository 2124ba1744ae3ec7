"""Reads the label in a model judge's reply. Only the `label` field of the judge's own verdict counts."""

import json
import re
from typing import Any

from evalpipe.calls.missing import Missing
from evalpipe.config.rules import Dimension
from evalpipe.labels.label_table import spelled_label

_FENCED = re.compile(r"```(?:json)?\s*(\{.*\})\s*```", re.DOTALL | re.IGNORECASE)
_LABEL_FIELD = re.compile(r"""["']label\\?["']\s*:""")
_ESCAPE = re.compile(r"\\[nt]?")
_TWO_VERDICTS = "the reply holds more than one verdict"


def read_verdict(reply: str, dimension: Dimension, *data: str) -> tuple[str, str | None] | Missing:
    """Return the label and the reason. `data` is the case as the judge saw it, which the reply may merely quote."""
    text = reply.strip()
    if not text.startswith(("{", "```")):
        _, closed, rest = text.partition("</think>")
        if closed:
            text = rest.strip()
        elif text.startswith("<think>"):
            return Missing("the reply ends while the judge is still thinking", reply)
    if not text.startswith("{") and (fenced := _FENCED.search(text)):
        if _LABEL_FIELD.search(text[: fenced.start()] + text[fenced.end() :]):
            return Missing(_TWO_VERDICTS, reply)
        text = fenced[1]
    try:
        # As pairs, since a dict would quietly keep the last of two labels.
        fields: Any = json.loads(text, object_pairs_hook=tuple, strict=False)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, tuple):
        return Missing("the reply is not one JSON object", reply)
    written = [value for name, value in fields if name == "label"]
    labels = {spelled_label(dimension, value) if isinstance(value, str | int | float) else None for value in written}
    if len(labels) != 1:
        return Missing(_TWO_VERDICTS if labels else "the reply has no label", reply)
    if (label := labels.pop()) is None:
        return Missing("the reply's label is not an anchor", reply)
    if any("label" in part and _squeezed(text) in _squeezed(part) for part in data):
        return Missing("the reply only repeats a verdict that the case itself holds", reply)
    return label, next((value for name, value in fields if name == "reason" and isinstance(value, str)), None)


def _squeezed(text: str) -> str:
    return "".join(_ESCAPE.sub("", text).split())
