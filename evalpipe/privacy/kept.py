"""Describes the personal values that a project keeps as written, because its systems' tools need them."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evalpipe.privacy.json_text import is_json, texts_in
from evalpipe.privacy.mention import Mention
from evalpipe.privacy.phrases import phrase

# An address, a login or a slug, such as priya.hughes@example.org or priya-hughes. Anne-Marie is a name.
_IDENTIFIER = re.compile(r"\w[@./_:=+]+\w|^[a-z\d]+(?:-[a-z\d]+)+$|\w-\d|\d-\w")


@dataclass(frozen=True)
class Kept:
    everything: bool = False
    kinds: frozenset[str] = frozenset()
    fields: frozenset[str] = frozenset()
    """The names of attributes, and of keys in JSON."""

    def __bool__(self) -> bool:
        return bool(self.everything or self.kinds or self.fields)

    def has_kind(self, kind: str) -> bool:
        return self.everything or kind in self.kinds

    @property
    def identity(self) -> Mapping[str, object]:
        """The settings in the form that goes into a digest."""
        return {"everything": self.everything, "kinds": sorted(self.kinds), "fields": sorted(self.fields)}


class KeptNames:
    """The names and street addresses that an item's kept fields hold.

    A name that a field spells out stays everywhere. One that is a piece of an identifier stays only inside that.
    """

    def __init__(self) -> None:
        self._words = ""
        self._verbatim: set[str] = set()

    def add(self, text: str) -> None:
        tokens = text.split()
        identifiers = {token for token in tokens if _IDENTIFIER.search(token)}
        self._verbatim.update([text], (identifier.strip("<>(),;.") for identifier in identifiers))
        self._words += f" {phrase(' '.join(token for token in tokens if token not in identifiers))} |"

    def covers(self, text: str, mention: Mention) -> bool:
        return f" {phrase(text[mention.start : mention.end])} " in self._words or any(
            kept in text[max(0, mention.end - len(kept)) : mention.start + len(kept)] for kept in self._verbatim
        )


def texts_in_fields(value: Any, fields: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield each text that lies under one of these keys, at any depth, with the key that holds it.

    >>> list(texts_in_fields([{"payer": {"iban": "DE89"}, "note": "Hi"}, '{"payer": "Jo"}'], ["payer"]))
    [('DE89', 'iban'), ('Jo', 'payer')]
    """
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from texts_in({key: inner}, keys=False) if key in fields else texts_in_fields(inner, fields)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from texts_in_fields(inner, fields)
    elif isinstance(value, str) and is_json(value):
        yield from texts_in_fields(json.loads(value, parse_int=str), fields)
