"""Which requests are with a provider. A batch is written here before it is submitted, and holds no text."""

import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import orjson

_KEPT_S = 30 * 86_400
"""No provider keeps results for longer."""
_SETUP = """
create table if not exists batches (token text primary key, size integer, after text, begun_at real, batch_id text);
create table if not exists batched (custom_id text primary key, key text not null, token text not null);
create index if not exists batched_by_key on batched (key);
"""
EACH = "(select value from json_each(?))"


def as_list(values: Iterable[str]) -> str:
    """Return the one parameter that `EACH` takes."""
    return orjson.dumps(list(values)).decode()


class Entry(NamedTuple):
    token: str
    """Our own name for the batch."""
    size: int
    after: str | None
    """The provider's newest batch just before this one was submitted."""
    batch_id: str | None
    """None while it is not known whether the provider has it."""


class Ledger:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.executescript(_SETUP)
        connection.execute("delete from batches where begun_at < ?", [time.time() - _KEPT_S])
        connection.execute("delete from batched where token not in (select token from batches)")

    def begin(self, keys: Mapping[str, str], after: str | None) -> str:
        """Record a batch that is about to be submitted. `keys` gives the call behind each custom id."""
        token = uuid.uuid4().hex
        with self._durably():
            self._connection.execute(
                "insert into batches values (?, ?, ?, ?, null)", [token, len(keys), after, time.time()]
            )
            self._connection.executemany(
                "insert into batched values (?, ?, ?)", [(custom_id, key, token) for custom_id, key in keys.items()]
            )
        return token

    def identify(self, token: str, batch_id: str) -> None:
        self._connection.execute("update batches set batch_id = ? where token = ?", [batch_id, token])

    def abandon(self, token: str) -> None:
        """Forget a batch that the provider has not worked on, and never will."""
        self._connection.execute("delete from batched where token = ?", [token])

    def release(self, custom_ids: Iterable[str]) -> None:
        """Forget requests that got no answer, and were not charged for."""
        self._connection.execute(f"delete from batched where custom_id in {EACH}", [as_list(custom_ids)])

    def settle(self, key: str) -> None:
        """Forget a call that is now in the journal."""
        self._connection.execute("delete from batched where key = ?", [key])

    def tokens(self, custom_ids: Iterable[str]) -> dict[str, str]:
        """Return the batch of each request that is in one."""
        query = f"select custom_id, token from batched where custom_id in {EACH}"
        return dict(self._connection.execute(query, [as_list(custom_ids)]))

    def submitted(self, keys: Iterable[str]) -> set[str]:
        return self._column(f"select key from batched where key in {EACH}", as_list(keys))

    def is_empty(self) -> bool:
        return self._connection.execute("select 1 from batched limit 1").fetchone() is None

    def entry(self, token: str) -> Entry:
        query = "select token, size, after, batch_id from batches where token = ?"
        return Entry(*self._connection.execute(query, [token]).fetchone())

    def custom_ids(self, token: str) -> set[str]:
        return self._column("select custom_id from batched where token = ?", token)

    def batch_ids(self) -> set[str]:
        return self._column("select batch_id from batches where batch_id is not null")

    def _column(self, query: str, *values: str) -> set[str]:
        return {value for (value,) in self._connection.execute(query, values)}

    @contextmanager
    def _durably(self) -> Iterator[None]:
        """Commit whole and to the disk, since a batch that a power cut made us forget would be paid for twice."""
        self._connection.execute("pragma synchronous = full")
        with self._connection:
            self._connection.execute("begin immediate")
            yield
        self._connection.execute("pragma synchronous = normal")
