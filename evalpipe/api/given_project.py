"""Turns the arguments of `evaluate` into the files of an ordinary project."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import yaml
from filelock import FileLock

from evalpipe.api.given_functions import name_of
from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError

CASES_FILE = "cases.jsonl"
_MARK = "# Written by evalpipe.api.evaluate, which replaces it at each call.\n"
_FILE_KEYS = ("prompt", "recorded", "schema", "json_schema", "tools")
_DATA_KEYS = ("decoding", "body", "options", "equals")


def callee(given: Any, argument: str) -> dict[str, Any]:
    """Return a system or a judge as evalpipe.yaml has it."""
    if isinstance(given, Mapping):
        return dict(given)
    if isinstance(given, str):
        return {"model": given}
    if callable(given):
        return {"python": given}
    raise EvalpipeError(
        f"{argument} is of type {type(given).__name__}. Give a function, a model's name, or a dict of its keys."
    )


def checks_of(given: Any) -> list[Any]:
    """A function is a `python` check, under the function's name."""
    entries = given if isinstance(given, list | tuple) else [given] if given else []
    return [{"python": entry, "name": name_of(entry, "python")} if callable(entry) else entry for entry in entries]


def rubric_of(given: Any) -> dict[str, Any]:
    """A function is a computed dimension."""
    if not isinstance(given, Mapping | None):
        raise EvalpipeError('rubric is no dict. Name each dimension, as in rubric={"correct": {"check": "equals"}}.')
    return {
        name: {"question": f"What does its function give for {name}?", "python": entry} if callable(entry) else entry
        for name, entry in (given or {}).items()
    }


def with_full_paths(value: Any, key: str = "") -> Any:
    """The project lies elsewhere, so the path of a prompt, a schema or a recorded file is taken from this folder."""
    if isinstance(value, list):
        return [with_full_paths(inner, key) for inner in value]
    if isinstance(value, dict) and key not in _DATA_KEYS:
        return {name: with_full_paths(inner, name) for name, inner in value.items()}
    is_file = key in _FILE_KEYS and isinstance(value, str) and os.path.isfile(value)  # noqa: PTH113 (it may be too long)
    return str(Path(value).resolve()) if is_file else value


def case_lines(cases: Any) -> str:
    """Return the cases as JSON Lines."""
    rows: Iterable[Any]
    if isinstance(cases, pl.DataFrame | pl.LazyFrame):
        rows = cases.lazy().collect().to_dicts()
    elif hasattr(cases, "to_dict") and hasattr(cases, "columns"):
        rows = cases.astype(object).where(cases.notna(), None).to_dict("records")
    elif isinstance(cases, Iterable) and not isinstance(cases, str | bytes | Mapping):
        rows = cases
    else:
        raise EvalpipeError(f"cases is of type {type(cases).__name__}. Give a frame, or a list of dicts or of texts.")
    lines = []
    for number, row in enumerate(rows, 1):
        if not isinstance(row, str | Mapping):
            raise EvalpipeError(f"Case {number} is of type {type(row).__name__}. Give a text, or a dict with input.")
        lines.append(json.dumps(_plain({"input": row} if isinstance(row, str) else row, f"Case {number}")) + "\n")
    if not lines:
        raise EvalpipeError("cases is empty. Give at least one.")
    return "".join(lines)


def _plain(value: Any, where: str) -> Any:
    """Return it as JSON's types. NaN is how frames spell an empty cell."""
    if isinstance(value, Mapping):
        return {str(key): _plain(inner, where) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner, where) for inner in value]
    if isinstance(value, date | time):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return _plain(value.tolist(), where)
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, str | Decimal):
        return str.__str__(value) if isinstance(value, str) else str(value)
    if isinstance(value, int | float | None):
        return value
    raise EvalpipeError(
        f"{where} holds a {type(value).__name__}, which JSON has no form for. Give a text, a number, a list or a dict. "
        "A function that checks outputs goes in checks or rubric."
    )


@contextmanager
def written(config: dict[str, Any], cases: str, keep: str | Path | None) -> Iterator[Path]:
    """Give the project's folder. Unless it is to be kept, it is gone afterwards."""
    text = _MARK + yaml.safe_dump(_plain(config, "An argument"), sort_keys=False)
    with _folder(keep) as folder:
        (folder / CONFIG_FILE).write_text(text, encoding="utf-8")
        (folder / CASES_FILE).write_text(cases, encoding="utf-8")
        yield folder


@contextmanager
def _folder(keep: str | Path | None) -> Iterator[Path]:
    if keep is None:
        with TemporaryDirectory(prefix="evalpipe-") as temporary:
            yield Path(temporary)
        return
    folder = Path(keep).expanduser().resolve()
    folder.mkdir(parents=True, exist_ok=True)
    config, lock = folder / CONFIG_FILE, folder / "evaluate.lock"
    is_ours = config.read_bytes().startswith(_MARK.strip().encode()) if config.exists() else lock.exists()
    if not is_ours and any(folder.iterdir()):
        raise EvalpipeError(f"{folder} holds files that evaluate did not write. Give keep a new or an empty folder.")
    # Two processes, such as pytest's workers, would otherwise score each other's cases.
    with FileLock(lock):
        yield folder
