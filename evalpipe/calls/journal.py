"""The journal of finished calls. A call that is written here is never paid for again."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import orjson
from filelock import FileLock

from evalpipe.calls.batch_ledger import EACH, Ledger, as_list
from evalpipe.calls.missing import Missing
from evalpipe.calls.prices import Usage
from evalpipe.calls.tokens import TokenCounts
from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError

JOURNAL_FILE = "journal.sqlite"
OF_ALL_NOTES = "notes"
"""This stands in for the item's id, in a call that is about people's notes on many items."""

# A row without an answer is a paid call that gave nothing usable. It lasts until a run has reported its cost.
_SETUP = """
pragma journal_mode = wal;
pragma synchronous = normal;
create table if not exists calls (key text not null, item_id text not null, answer blob, cost_usd real);
create index if not exists calls_by_key on calls (key);
create table if not exists seen (
    kind text, variant text, calls integer, size real, warm real,
    prompt integer, completion integer, cache_read integer, cache_written integer
);
"""
_RECENT_CALLS = 500
_CHECKSUM_BYTES = 4


@dataclass(frozen=True, slots=True)
class Answer:
    """What a call gave, as JSON that is already free of secrets and personal data."""

    value: dict[str, Any] | Missing
    cost_usd: float | None = None

    @property
    def failed(self) -> bool:
        return isinstance(self.value, Missing) or bool(self.value.get("error"))


class Journal:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def answers(self, keys: Iterable[str]) -> dict[str, Answer]:
        """Return the undamaged answers to these calls. If two processes made a call, both get the first answer."""
        rows = self._undamaged(f"key in {EACH} order by rowid desc", as_list(keys))
        return {key: Answer(value, cost) for key, _, value, cost in rows}

    def every_answer(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each undamaged answer, with the id of an item that it belongs to."""
        return ((item_id, value) for _, item_id, value, _ in self._undamaged("true"))

    def _undamaged(self, condition: str, *values: str) -> Iterator[tuple[str, str, Any, float | None]]:
        query = f"select key, item_id, answer, cost_usd from calls where answer is not null and {condition}"
        for key, item_id, row, cost in self._connection.execute(query, values):
            if isinstance(row, bytes) and row == _with_checksum(key, row[_CHECKSUM_BYTES:], cost):
                yield key, item_id, orjson.loads(row[_CHECKSUM_BYTES:]), cost

    def write(self, key: str, item_ids: list[str], answer: Answer) -> None:
        """Each item that an answer belongs to gets a row, so that erasing any of them finds it."""
        if isinstance(answer.value, Missing):
            rows: list[tuple[object, ...]] = [(key, item_ids[0], None, answer.cost_usd)] if answer.cost_usd != 0 else []
        else:
            value = _with_checksum(key, orjson.dumps(answer.value), answer.cost_usd)
            rows = [(key, item_id, value, answer.cost_usd) for item_id in item_ids]
        self._connection.executemany("insert into calls values (?, ?, ?, ?)", rows)

    def wasted(self, keys: Iterable[str]) -> list[float | None]:
        """Return what an unfinished run paid for unusable answers to these calls."""
        query = f"select cost_usd from calls where key in {EACH} and answer is null"
        return [cost for (cost,) in self._connection.execute(query, [as_list(keys)])]

    def settle(self, keys: Iterable[str]) -> None:
        """Forget the unusable answers to these calls, now that their cost has been reported."""
        self._connection.execute(f"delete from calls where key in {EACH} and answer is null", [as_list(keys)])

    def drop_drafts(self) -> None:
        """Forget the answers that `rubric draft` was given. Each may quote the notes on any item."""
        self._connection.execute("delete from calls where item_id = ?", [OF_ALL_NOTES])

    def drop_failures(self) -> None:
        """Forget every answer that is an error, so that its call is made again."""
        failed = [key for key, _, value, _ in self._undamaged("true") if Answer(value).failed]
        self._connection.execute(f"delete from calls where key in {EACH} or answer is null", [as_list(failed)])

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self._connection)

    def record_tokens(self, kind: str, variant: str, counts: TokenCounts) -> None:
        """Record one run's token counts, for later forecasts."""
        if counts.calls:
            row = [kind, variant, counts.calls, counts.size, counts.warm, *astuple(counts.tokens)]
            self._connection.execute("insert into seen values (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def recent_tokens(self, kind: str, variant: str, at_least: int) -> TokenCounts | None:
        """Total the latest calls of this variant if there are enough of them, or else those of its kind."""
        rows = self._connection.execute("select * from seen where kind = ? order by rowid desc", [kind]).fetchall()
        for alike in ([row for row in rows if row[1] == variant], rows):
            totals = [0] * 7
            for row in alike:
                if totals[0] < _RECENT_CALLS:
                    totals = [total + value for total, value in zip(totals, row[2:], strict=True)]
            if totals[0] >= at_least:
                return TokenCounts(totals[0], totals[1], totals[2], Usage(*totals[3:]))
        return None


def _with_checksum(key: str, value: bytes, cost_usd: float | None) -> bytes:
    """SQLite keeps no checksum, and a changed byte would be stored as what a system or a judge said."""
    about = f"{key} {None if cost_usd is None else cost_usd + 0.0}".encode()
    return zlib.crc32(about + value).to_bytes(_CHECKSUM_BYTES) + value


@contextmanager
def open_journal(project: Project) -> Iterator[Journal]:
    file = project.local / JOURNAL_FILE
    try:
        with closing(sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)) as connection:
            # SQLite does not wait for its lock while it changes the journal mode.
            with FileLock(file.with_suffix(".lock")):
                connection.executescript(_SETUP)
            yield Journal(connection)
    except sqlite3.DatabaseError as error:
        raise EvalpipeError(
            f"The call journal {file} cannot be used: {error}. If the disk is not full, delete the file: "
            "only calls that have not reached the store are lost."
        ) from None
