"""Stores what raters answer on the labelling page. Each key press is a file of its own, so writers share nothing."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import polars as pl

from evalpipe.identity import digest
from evalpipe.labels.raters import PERSON, person_of
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace

TABLE = "page_answers"
QUESTION = ["item_id", "system_id", "wording"]
SUBJECT = [*QUESTION, "person"]


class AnswerLog:
    """The events of every rater, or of one however their name was typed. Each file is read only once."""

    def __init__(self, workspace: Workspace, rater: str | None = None) -> None:
        self._store, self._person = workspace.store, rater and person_of(rater)
        self._read: set[Path] = set()
        self._events = self._store.read_files(TABLE, [])

    def events(self) -> pl.DataFrame:
        """Return the events, oldest first."""
        # New events go to the person's own folder. Earlier ones may lie under any spelling of the name.
        folders = [digest(self._person)] if self._person and self._read else []
        fresh = [file for file in self._store.names(TABLE, *folders) if file not in self._read]
        rows = self._store.read_files(TABLE, fresh, PERSON.eq(self._person) if self._person else True)
        self._events = pl.concat([self._events, rows]).sort("recorded_at", "answer")
        self._read.update(fresh)
        return self._events


def in_force(history: pl.DataFrame) -> pl.DataFrame:
    """Return the answer that stands for each question, oldest first, with the columns `person` and `final`.

    That is the first to become final, or else the last that was not undone.
    """
    events = history.with_columns(PERSON, final=pl.col("event") == "final")
    final = events.filter("final").unique(SUBJECT, keep="first", maintain_order=True)
    given = events.filter(pl.col("event") == "given", ~(pl.col("event") == "undone").any().over("answer"))
    return pl.concat([given, final]).unique(SUBJECT, keep="last", maintain_order=True).sort("recorded_at", "answer")


def standing(workspace: Workspace) -> pl.DataFrame:
    """Return every rater's answers that stand. `label` is empty where one could not tell."""
    return in_force(AnswerLog(workspace).events())


def record(
    workspace: Workspace,
    event: Literal["given", "undone", "final"],
    answers: Sequence[Mapping[str, Any]],
    history: pl.DataFrame,
) -> None:
    """Write an event for each answer, all of one person, in one file. `history` has the events before them."""
    # Another server's clock may be ahead of this one's.
    at = max([now(), *(last + timedelta(microseconds=1) for last in history["recorded_at"].tail(1))])
    rows = [{**answer, "event": event, "recorded_at": at} for answer in answers]
    workspace.store.append(TABLE, rows, digest(person_of(rows[0]["rater"])), rows[0]["sheet"])
