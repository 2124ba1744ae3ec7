"""One open item across all attempts, and the two things that can be done from it: a pin and a note."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from evalpipe.config.rules import ABSTAINED
from evalpipe.labels.note import Note
from evalpipe.labels.run import notes
from evalpipe.maintenance.run import pin as pinning
from evalpipe.store.store import records
from evalpipe.systems.run.outputs import in_force
from evalpipe.systems.run.trials import FIRST_TRY
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.viewer.address import Address, NotFound
from evalpipe.viewer.run.item_table import ItemTable
from evalpipe.viewer.run.reading import Attempt, Reading


@dataclass(frozen=True)
class Judgment:
    dimension: str
    label: str | None
    score: float | None
    reason: str | None
    other_judge: str | None
    """The judge's name, unless this is what today's judge gives under today's wording."""


@dataclass(frozen=True)
class Repeat:
    number: int
    output: Output
    judgments: list[Judgment]
    failures: dict[str, str | None]
    """By check, what it found."""


@dataclass(frozen=True)
class Answer:
    """What one attempt gave, or several in a row that gave the same and were judged the same."""

    repeats: list[Repeat]
    attempts: list[Attempt] = field(compare=False)
    notes: list[Note] = field(compare=False)
    is_column: bool


@dataclass(frozen=True)
class ItemView:
    item: Item
    is_pinned: bool
    answers: list[Answer]
    """The columns of the table that led here come first. Within each part, the newest is first."""
    listed: list[str]
    """The ids of that table's items, in its order."""


def view(reading: Reading, address: Address, item_id: str) -> ItemView:
    item = find(reading, item_id)
    listed = ItemTable(reading, address).item_ids if address.attempt else []
    repeats, answers = _repeats(reading, item), list[Answer]()
    every_note = notes.load(reading.workspace, item.item_id)
    for system_id in dict.fromkeys([*reversed(address.attempt), *reversed(reading.by_id)]):
        if system_id in repeats:
            own_notes = [note for note in every_note if note.system_id == system_id]
            answer = Answer(repeats[system_id], [reading.by_id[system_id]], own_notes, system_id in address.attempt)
            if answers and answers[-1] == answer:
                answers[-1].attempts.extend(answer.attempts)
                answers[-1].notes.extend(own_notes)
            else:
                answers.append(answer)
    return ItemView(item, item.pinned or _pinned_copy(reading, item) is not None, answers, listed)


def find(reading: Reading, item_id: str) -> Item:
    """The id is an item's or its request's. One message serves an id that is unknown and one that is sealed."""
    item = next((item for item in reading.task_set.items if item_id in (item.item_id, item.request_id)), None)
    if item := item or notes.items_of(reading.workspace, {item_id}).get(item_id):
        return item
    raise NotFound("No open item has this id.")


def pin(reading: Reading, item_id: str, note: str, reference: str) -> str:
    """Pin the item, and return the id to show next. A case that is given a new reference gets a new id."""
    item = find(reading, item_id)
    pinning.run(reading.workspace, [item_id], note or None, reference or None)
    copy = _pinned_copy(Reading(reading.workspace), item) if item.is_case else None
    return (copy or item).item_id


def _pinned_copy(reading: Reading, item: Item) -> Item | None:
    names = (item.request_id, item.request_id or item.item_id)
    pinned = (case for case in reading.task_set.items if case.pinned and case.request_id in names)
    return next((case for case in pinned if (case.input, case.context) == (item.input, item.context)), None)


def _repeats(reading: Reading, item: Item) -> dict[str, list[Repeat]]:
    about = (pl.col("item_id") == item.item_id) & (pl.col("repeat") < FIRST_TRY)

    def cleaned(table: str, rows: pl.DataFrame) -> pl.DataFrame:
        return reading.task_set.recleaner.rows(table, rows, [item])

    outputs, scores = (
        cleaned(table, reading.scan(table, reading.by_id).filter(about).collect()) for table in ("outputs", "scores")
    )
    judgments, failures = _judgments(reading, scores), defaultdict[tuple[str, int], dict[str, str | None]](dict)
    for row in cleaned("check_results", reading.failed_checks(reading.by_id, about)).to_dicts():
        failures[row["system_id"], row["repeat"]][row["check_name"]] = row["detail"]
    repeats = defaultdict[str, list[Repeat]](list)
    for rows in outputs.sort("repeat", maintain_order=True).partition_by("system_id", "repeat"):
        [row] = records("outputs", in_force(rows))
        parts = {name: row[name] for name in ("context", "tool_calls", "trajectory", "error")}
        key = row["system_id"], row["repeat"]
        repeats[key[0]].append(Repeat(key[1], Output(row["output"], **parts), judgments[key], failures[key]))
    return repeats


def _judgments(reading: Reading, scores: pl.DataFrame) -> defaultdict[tuple[str, int], list[Judgment]]:
    """Return one for each dimension: today's judge's if there is one, a label before a failure, and else the newest."""
    judges = {row["judge_version"]: row for row in records("judges", reading.workspace.store.read("judges"))}
    wordings = reading.scoring_judge.dimension_versions if reading.scoring_judge else {}

    def is_todays(row: dict[str, Any]) -> bool:
        wording = judges[row["judge_version"]]["dimension_versions"].get(row["dimension"])
        return bool(wording == wordings.get(row["dimension"]))

    rows = sorted(scores.to_dicts(), key=lambda row: (is_todays(row), row["score"] is not None))
    best = {(row["system_id"], row["repeat"], row["dimension"]): row for row in rows}
    order = {name: place for place, name in enumerate(wordings)}
    judgments = defaultdict[tuple[str, int], list[Judgment]](list)
    for (system_id, repeat, name), row in sorted(best.items(), key=lambda pair: order.get(pair[0][2], len(order))):
        if row["score"] is not None or row["label"] != ABSTAINED:
            other = None if is_todays(row) else judges[row["judge_version"]]["name"]
            judgments[system_id, repeat].append(Judgment(name, row["label"], row["score"], row["reason"], other))
    return judgments
