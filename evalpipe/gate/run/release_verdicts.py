"""A tag's verdict stands. A block is final, and any other is decided again only on terms that are no easier."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import polars as pl

from evalpipe.gate.decision import Reason
from evalpipe.gate.loosening import loosened
from evalpipe.gate.run import release_rules
from evalpipe.store.store import records
from evalpipe.systems.run.trials import RELEASES

if TYPE_CHECKING:
    from evalpipe.gate.run.gate_requests import GateRequest


def last_decision(request: "GateRequest") -> dict[str, Any] | None:
    """The row in `decisions` that speaks for the question's tag and candidate."""
    if request.tag is None:
        return None
    of_tag = (pl.col("tag") == request.tag) & (pl.col("candidate_id") == request.candidate.system.system_id)
    rows = request.workspace.store.read("decisions", RELEASES, where=of_tag)
    return records("decisions", rows.tail(1))[0] if len(rows) else None


def standing_answer(request: "GateRequest") -> dict[str, Any] | None:
    """The answer that the tag has, unless it has none or this question may decide it again."""
    if (row := last_decision(request)) is None:
        return None
    answer: dict[str, Any] = row["decision"]
    is_final = row["settled"] and row["verdict"] == "block"
    if row["question"] == request.digest:
        return answer if is_final else None
    changes = loosened(release_rules.of_decision(row), release_rules.current(request.workspace))
    changes += _other_terms(row, request)
    if not (is_final or changes):
        return None
    since = f" Since then {'; '.join(changes)}." if changes else ""
    message = f"The release {request.tag} was decided on {row['decided_at']:%Y-%m-%d}, and that verdict stands.{since}"
    if is_final or row["verdict"] == "promote":
        return answer | {"notes": [f"{message} To be gated as things are now, use a new tag.", *answer["notes"]]}
    message += " Undo that to finish this release, or use a new tag."
    if row["verdict"] == "inconclusive":
        return answer | {"reasons": [asdict(Reason("missing", None, None, message)), *answer["reasons"]]}
    return answer | {"notes": [message, *answer["notes"]]}


def _other_terms(row: Mapping[str, Any], request: "GateRequest") -> Iterator[str]:
    """Another baseline, judge or set may supply what was missing. It may not wash out a drop that was found."""
    answer, is_open = row["decision"], row["verdict"] == "inconclusive"
    kinds = {reason["kind"] for reason in answer["reasons"]}
    may_change_baseline = is_open and "within_noise" not in kinds and "block" not in answer["would_decide"].values()
    may_change_judge = is_open and ("within_noise" not in kinds or "unqualified_judge" in kinds)
    if row["baseline_id"] != request.baseline.system.system_id and not may_change_baseline:
        yield f"the baseline is no longer {row['baseline']} ({row['baseline_id']})"
    if row["judge_version"] not in (None, request.judge and request.judge.version) and not may_change_judge:
        yield "the judge or the rubric's wording has changed"
    if row["set_version"] != request.candidate.task_set.version and not is_open:
        yield f"the task set is no longer {row['set_version']}"
