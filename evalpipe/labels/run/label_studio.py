"""Reads Label Studio's exports as label tables. A control's name is taken as the dimension."""

import ast
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError
from evalpipe.labels.raters import GOLD
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.run.tables import read_rows
from evalpipe.traffic.tables import Row

_OF_THE_TASK = ("id", "system", "round")
_CONTROLS = ("choices", "rating", "number", "taxonomy")
BOOKKEEPING = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time")
"""The columns that a flat export (CSV, TSV or JSON-MIN) has beside the task's data and the controls."""


def is_export(columns: Collection[str]) -> bool:
    return "annotations" in columns and "data" in columns


def is_flat_export(columns: Collection[str]) -> bool:
    return "annotator" in columns and "annotation_id" in columns


def unwrapped(cell: str) -> str:
    """Return the label in a cell that holds a control's value or a list, as JSON or as pandas prints it.

    >>> [unwrapped(cell) for cell in ('[{"rating": 4}]', '{"choices": ["b", "a"]}', "['held']", "[]", "[sic]")]
    ['4', 'a + b', 'held', '', '[sic]']
    """
    if cell.startswith(("[", "{")):
        for parse in (orjson.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                return _label(parse(cell))
    return cell


def rows_of(workspace: Workspace, file: Path, fields: dict[str, str], *, standalone: bool) -> Iterator[Row]:
    """Yield a row for each label. A task's id and system are those in its `data`, unless `fields` maps them.

    Label Studio's task number is accepted as the id only when `standalone`, as it could be a request's id by chance.
    """
    # Fields that were written for a table beside this export say nothing about its tasks.
    mapped = {key: sql for key, sql in fields.items() if key in _OF_THE_TASK and "data." in sql}
    table = Table(path=[str(file)], fields=mapped)
    for task in read_rows(workspace, table, ["annotations", "data"], _OF_THE_TASK):
        try:
            data = orjson.loads(task.values["data"] or "{}")
            keys = {key: task.values[key] if key in mapped else _text(data.get(key)) for key in _OF_THE_TASK}
            labels = [
                label
                for annotation in orjson.loads(task.values["annotations"] or "[]")
                for label in _labels(annotation)
            ]
        except (ValueError, KeyError, TypeError, AttributeError):
            raise EvalpipeError(f"{task.where} is not a Label Studio task. Export the project as JSON again.") from None
        if labels and keys["id"] is None:
            if not standalone:
                raise EvalpipeError(
                    f"{task.where}: the task's data has no id. Import the tasks with the id of an item or a request, "
                    "or name the key that holds it, as in labels: {path: ..., fields: {id: data.request_id}}."
                )
            keys["id"] = task.values["id"]
        yield from (Row(task.file, task.line, keys | label) for label in labels)


def _labels(annotation: dict[str, Any]) -> Iterator[dict[str, str | None]]:
    if annotation.get("was_cancelled"):
        return
    # By number, so that nobody's e-mail address is stored.
    person = annotation["completed_by"]
    raters = [f"annotator-{person['id'] if isinstance(person, dict) else person}"]
    # Taking a starred annotation away from its rater would hide the very disagreements that it settles.
    raters += [GOLD] if annotation.get("ground_truth") else []
    for result in annotation["result"]:
        if result.get("type") in _CONTROLS:
            label = _label({result["type"]: result["value"][result["type"]]})
            yield from ({"rater": rater, "dimension": result["from_name"], "label": label} for rater in raters)


def _label(value: object) -> str:
    """Join the values that were chosen. Raises ValueError for an object that is no control's value."""
    if isinstance(value, list):
        return " + ".join(sorted(filter(None, map(_label, value))))
    if isinstance(value, dict):
        [control] = value.keys() & _CONTROLS
        # Each choice in a taxonomy is the path that leads to it.
        return _label([path[-1] for path in value[control] if path] if control == "taxonomy" else value[control])
    return _text(value) or ""


def _text(value: object) -> str | None:
    return None if value is None else str(value)
