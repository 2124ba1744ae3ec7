"""A tag's verdict stands. A block is final, and any other is decided again only on terms that are no easier."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from evalpipe.gate.decision import Reason
from evalpipe.gate.loosening import loosened
from evalpipe.gate.result import GateResult
from evalpipe.gate.run import release_rules, stored_decisions
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.stored_decisions import StoredDecision
from evalpipe.systems.run.trials import RELEASES


def last_decision(request: GateRequest) -> StoredDecision | None:
    """The decision that speaks for the request's tag and candidate."""
    if request.tag is None:
        return None
    of_tag = (pl.col("tag") == request.tag) & (pl.col("candidate_id") == request.candidate.system.system_id)
    rows = request.workspace.store.read("decisions", RELEASES, where=of_tag)
    return next(iter(stored_decisions.from_rows(rows.tail(1))), None)


def standing_result(request: GateRequest) -> GateResult | None:
    """The verdict that the tag has, unless it has none or this request may decide it again."""
    if (stored := last_decision(request)) is None:
        return None
    result = stored.result
    is_final = stored.is_settled and result.verdict == "block"
    if stored.request_digest == request.digest:
        return result if is_final else None
    changes = loosened(release_rules.of_decision(stored), release_rules.current(request.workspace))
    changes += _other_terms(result, request)
    if not (is_final or changes):
        return None
    since = f" Since then {'; '.join(changes)}." if changes else ""
    message = f"The release {request.tag} was decided on {stored.decided_at:%Y-%m-%d}, and that verdict stands.{since}"
    if is_final or result.verdict == "promote":
        return replace(result, notes=(f"{message} To be gated as things are now, use a new tag.", *result.notes))
    message += " Undo that to finish this release, or use a new tag."
    if result.verdict == "inconclusive":
        return replace(result, reasons=(Reason("missing", None, None, message), *result.reasons))
    return replace(result, notes=(message, *result.notes))


def _other_terms(result: GateResult, request: GateRequest) -> Iterator[str]:
    """Another baseline, judge or set may supply what was missing. It may not wash out a drop that was found."""
    is_open, kinds = result.verdict == "inconclusive", {reason.kind for reason in result.reasons}
    may_change_baseline = is_open and "within_noise" not in kinds and "block" not in result.would_decide.values()
    may_change_judge = is_open and ("within_noise" not in kinds or "unqualified_judge" in kinds)
    if result.baseline.system_id != request.baseline.system.system_id and not may_change_baseline:
        yield f"the baseline is no longer {result.baseline.name} ({result.baseline.system_id})"
    if result.judge and result.judge.version != (request.judge and request.judge.version) and not may_change_judge:
        yield "the judge or the rubric's wording has changed"
    if result.task_set != request.candidate.task_set.version and not is_open:
        yield f"the task set is no longer {result.task_set}"
