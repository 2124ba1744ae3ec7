"""Keyed digests of what was erased. With the key they recognise it when it comes again; without, they say nothing."""

import hashlib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from evalpipe.store.contracts import contract
from evalpipe.store.engine import Connection, identifier

Kind = Literal["session", "id", "mention", "input", "step"]
"""A session's digest; an id in a column; the same id within a text; the input of an item that was open;
the `input_digest` of a step that no other conversation had."""

IDENTIFYING: dict[str, Kind] = {"session_digest": "session", "request_id": "id", "item_id": "id", "id": "id"}
"""The columns that tie a row to a person. Within a row, each one leads to those after it."""
EVERY_STEP = "#"
"""After a row's id, this stands for all its steps, even those that are not logged yet."""
ERASED = "(erased)"
# A shorter id could be any word or number. An item's id has sixteen characters.
_LONG_WORD = re.compile(r"[\w-]{12,}")
_JSON_ESCAPE = re.compile(r"\\(?:u....|.)")


def identifying_columns(table: str) -> list[str]:
    return [name for name in IDENTIFYING if name in contract(table).schema]


@dataclass
class Tombstones:
    key: bytes = b""
    digests: set[str] = field(default_factory=set)

    def add(self, kind: Kind, values: Iterable[object]) -> None:
        self.digests.update(self._digest(kind, value) for value in values)

    def has(self, kind: Kind, value: object) -> bool:
        return bool(self.digests) and self._digest(kind, value) in self.digests

    def condition(self, connection: Connection, columns: Collection[str]) -> str:
        """Return SQL that is true of a row in which one of these identifying columns has a tombstone."""
        if not self.digests:
            return "false"
        self._load(connection)
        texts = (f"getvariable('mark_key') || ' {IDENTIFYING[name]} ' || {identifier(name)}" for name in columns)
        tests = [f"left(sha256({text}), 32) in (from marks)" for text in texts]
        if "request_id" in columns:
            of_row = rf"getvariable('mark_key') || ' id ' || regexp_replace(request_id, '#\d+$', '{EVERY_STEP}')"
            tests.append(f"if(contains(request_id, '#'), left(sha256({of_row}), 32), '') in (from marks)")
        return f"coalesce({' or '.join(tests)}, false)"

    def step_condition(self, connection: Connection) -> str:
        """Return SQL that is true of a step whose `input_digest` has a tombstone."""
        self._load(connection)
        return "left(sha256(getvariable('mark_key') || ' step ' || input_digest), 32) in (from marks)"

    def may_be_in(self, json: str) -> bool:
        """Test JSON text quickly. The result is false only if `scrubbed` would change nothing."""
        return any(self.has("mention", word) for word in set(_LONG_WORD.findall(_JSON_ESCAPE.sub(" ", json))))

    def scrubbed(self, value: Any) -> Any:
        """Remove the records about erased items from JSON. A text ends where it names one, as a quote may follow."""
        if isinstance(value, dict):
            return {name: self.scrubbed(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [self.scrubbed(entry) for entry in value if not self._is_about(entry)]
        if isinstance(value, str):
            for word in _LONG_WORD.finditer(value):
                if self.has("mention", word[0]):
                    return value[: word.start()] + ERASED
        return value

    def _load(self, connection: Connection) -> None:
        connection.execute("set variable mark_key = ?", [self.key.hex()])
        connection.execute("create or replace temp table marks as select unnest(?) as mark", [list(self.digests)])

    def _is_about(self, entry: object) -> bool:
        ids = [entry.get(name) for name in IDENTIFYING] if isinstance(entry, dict) else []
        return any(self.has("mention", value) for value in ids if value is not None)

    def _digest(self, kind: Kind, value: object) -> str:
        return hashlib.sha256(f"{self.key.hex()} {kind} {value}".encode(errors="replace")).hexdigest()[:32]
