"""Stores what raters answer on the labelling page. Each key press is a file of its own, so writers share nothing."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import polars as pl

from evalpipe.identity import digest
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace

TABLE = "page_answers"
SUBJECT = ["item_id", "system_id", "wording", "rater"]


class AnswerLog:
    """The events of every rater, of one rater, or of one rater on one sheet. Each file is read only once."""

    def __init__(self, workspace: Workspace, rater: str | None = None, sheet: str | None = None) -> None:
        self._store, self._folders = workspace.store, list(filter(None, [rater and digest(rater), sheet]))
        self._read: set[Path] = set()
        self._events = self._store.read_files(TABLE, [])

    def events(self) -> pl.DataFrame:
        """Return the events, oldest first."""
        fresh = [file for file in self._store.files(TABLE, *self._folders) if file not in self._read]
        self._events = pl.concat([self._events, self._store.read_files(TABLE, fresh)]).sort("recorded_at", "answer")
        self._read.update(fresh)
        return self._events


def in_force(history: pl.DataFrame) -> pl.DataFrame:
    """Return the last answer to each question that was not undone, oldest first, with the column `final`."""
    undone, final = ((pl.col("event") == event).any().over("answer") for event in ("undone", "final"))
    given = history.with_columns(final=final).filter(pl.col("event") == "given", ~undone)
    return given.unique(SUBJECT, keep="last", maintain_order=True)


def labels(workspace: Workspace) -> pl.DataFrame:
    return in_force(AnswerLog(workspace).events()).drop_nulls("label")


def record(
    workspace: Workspace,
    event: Literal["given", "undone", "final"],
    answers: Sequence[Mapping[str, Any]],
    history: pl.DataFrame,
) -> None:
    """Write an event for each answer, all of one rater and one sheet. `history` has the events before them."""
    # Another server's clock may be ahead of this one's.
    at = max([now(), *(last + timedelta(microseconds=1) for last in history["recorded_at"].tail(1))])
    rows = [{**answer, "event": event, "recorded_at": at} for answer in answers]
    workspace.store.append(TABLE, rows, digest(rows[0]["rater"]), rows[0]["sheet"])
