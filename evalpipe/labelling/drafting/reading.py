"""Reads a model's replies about notes. What is whole in a malformed reply is kept, and nothing is guessed."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from evalpipe.labelling.drafting.failure import Failure
from evalpipe.labelling.drafting.prompts import MOST_FAILURES

_LONGEST_TEXT = 400
_LONGEST_NAME = 40
_DECODER = json.JSONDecoder(strict=False)


def read_failures(reply: str) -> list[Failure] | None:
    """Return the complete failures in a reply, even if it was cut off. None means that it cannot be used.

    >>> reply = '[{"name": "Too Rude", "question": "Polite?", "fails": "It insults.", "passes": "It does not."}, {"na'
    >>> [failure.name for failure in read_failures(reply)], read_failures('{"failures": []}'), read_failures("Sorry")
    (['too_rude'], [], None)
    """
    failures: dict[str, Failure] = {}
    entries = list(_objects(reply))
    for entry in entries:
        name, question, fails, partly, passes, check, value = (
            _text(entry.get(key)) for key in ("name", "question", "fails", "partly", "passes", "check", "check_value")
        )
        # A weak model writes dots for a text, or gives each anchor the same words.
        if (
            (name := _name(name))
            and all(re.search(r"\w", text) for text in (question, fails, passes))
            and fails != passes
        ):
            partly = partly if partly not in (fails, passes) and _name(partly) not in ("", "none", "n_a") else ""
            failures.setdefault(name, Failure(name, question, fails, partly, passes, check, value))
    if failures or any(entry.get("failures") == [] for entry in entries):
        return list(failures.values())[:MOST_FAILURES]
    return None


def read_assignments(reply: str, count: int, names: Collection[str]) -> dict[int, list[str]] | None:
    """Return the failures of each note that the reply answers for, by the note's index. None means that it has none.

    >>> read_assignments('Sure! {"1": ["Rude", "rude"], "2": "none", "3": ["made_up"], "9": ["rude"]}', 3, ["rude"])
    {0: ['rude'], 1: []}
    """
    assigned: dict[int, list[str]] = {}
    for entry in _objects(reply):
        for index in (index for index in range(count) if str(index + 1) in entry):
            written = entry[str(index + 1)]
            given = {_name(str(name)) for name in (written if isinstance(written, list) else [written])} - {"", "none"}
            if (known := sorted(given.intersection(names))) or not given:
                assigned[index] = known
    return assigned or None


def _objects(reply: str) -> Iterator[dict[str, Any]]:
    """Yield each whole JSON object after the model's thinking, those inside another included."""
    _, _, text = reply.rpartition("</think>")
    for opening in () if text.lstrip().startswith("<think>") else re.finditer(r'\{(?=\s*")', text):
        with suppress(ValueError, RecursionError):
            yield _DECODER.raw_decode(text, opening.start())[0]


def _text(value: object) -> str:
    """Return one printable line."""
    written = str(value) if isinstance(value, str | int) else ""
    return "".join(filter(str.isprintable, " ".join(written.split())))[:_LONGEST_TEXT]


def _name(written: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", written.lower()))[:_LONGEST_NAME].rstrip("_")
