"""The rows of `decisions`, as typed values."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from evalpipe.gate.result import GateResult
from evalpipe.results import from_json
from evalpipe.store.store import records
from evalpipe.store.workspace import Workspace


@dataclass(frozen=True)
class StoredDecision:
    decision_id: str
    decided_at: datetime
    result: GateResult
    request_digest: str
    is_settled: bool
    """Whether no evidence was missing from it."""
    set_digest: str
    policy: dict[str, Any]
    """The `gate` section of the configuration, as it was."""
    provenance: dict[str, Any]
    """The rubric, the rules and the judges' qualification, as they were."""


def stored_decision(row: dict[str, Any]) -> StoredDecision:
    return StoredDecision(
        row["decision_id"],
        row["decided_at"],
        from_json(GateResult, row["decision"]),
        row["question"],
        row["settled"],
        row["set_digest"],
        row["policy"],
        row["grounds"],
    )


def from_rows(rows: pl.DataFrame) -> list[StoredDecision]:
    return [stored_decision(row) for row in records("decisions", rows)]


def newest_first(workspace: Workspace, *folders: str) -> Iterator[StoredDecision]:
    """Read one file at a time, since what is looked for is usually recent."""
    for file in reversed(workspace.store.names("decisions", *folders)):
        yield from reversed(from_rows(workspace.store.read_files("decisions", [file])))
