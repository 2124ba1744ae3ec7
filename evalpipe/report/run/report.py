"""All that a decision's report shows, from the store. It needs no system, judge or log, and holds nothing sealed."""

from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from evalpipe.errors import EvalpipeError, suggest
from evalpipe.gate.decision import Verdict
from evalpipe.gate.result import GateResult
from evalpipe.gate.run.stored_decisions import StoredDecision, newest_first
from evalpipe.monitoring.run import monitor
from evalpipe.report.html.history import Release
from evalpipe.report.html.page import render
from evalpipe.report.run import report_items
from evalpipe.results import as_json, from_json
from evalpipe.shadow.result import ShadowResult
from evalpipe.shadow.run import samples
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import prompts
from evalpipe.systems.run.trials import RELEASES, shadow_block
from evalpipe.systems.system import NONE, SystemDescription
from evalpipe.tasksets.run import task_sets

if TYPE_CHECKING:
    from evalpipe.gate.run.gate_requests import GateRequest

_MOST_RELEASES = 12
_NO_GROUNDS: dict[str, Any] = {"checks_version": None, "rubric": {}, "judges": []}


@dataclass(frozen=True)
class WrittenReport:
    """What `report --json` prints."""

    file: str
    bytes: int
    decision_id: str
    verdict: Verdict
    candidate: str
    baseline: str
    blocked_in_shadow: bool
    """Whether a block in shadow evaluation overrules `verdict`, and so heads the page."""


def newest(workspace: Workspace, subject: str | None) -> StoredDecision:
    """The newest decision, or the newest on a candidate's name or system_id, a release tag or a decision_id."""
    known: dict[str, None] = {}
    for stored in newest_first(workspace):
        candidate, tag = stored.result.candidate, stored.result.release
        if subject is None or subject in (candidate.name, candidate.system_id, tag, stored.decision_id):
            return stored
        known |= dict.fromkeys(filter(None, (candidate.name, tag)))
    if in_shadow := samples.decisions(workspace, where=pl.col("decision_id").eq_missing(subject)):
        return in_shadow[0]
    workspace.config.refuse_list(subject or "")
    if subject is None or subject in workspace.config.systems or not known:
        on = f" on {subject}" if subject else ""
        raise EvalpipeError(f"There is no decision{on} to report yet. Run `evalpipe gate {subject or 'CANDIDATE'}`.")
    raise EvalpipeError(f'No decision has "{subject}" as its candidate, tag or id. {suggest(subject, known)}')


def giving(request: "GateRequest", result: GateResult) -> StoredDecision:
    """The decision with this result. A run that qualifies a judge records it under another digest than was asked."""
    from evalpipe.gate.run import release_verdicts

    if (of_tag := release_verdicts.last_decision(request)) is not None:
        return replace(of_tag, result=result)
    decisions = chain(request.stored_decisions(), newest_first(request.workspace, request.folder))
    return next(stored for stored in decisions if as_json(stored.result) == as_json(result))


def write(workspace: Workspace, stored: StoredDecision, file: Path) -> WrittenReport:
    report, result = gather(workspace, stored), stored.result
    file.parent.mkdir(parents=True, exist_ok=True)
    size, names = file.write_bytes(render(report).encode()), (result.candidate.name, result.baseline.name)
    return WrittenReport(str(file), size, stored.decision_id, result.verdict, *names, bool(report["overruled_by"]))


def write_shadow(workspace: Workspace, result: ShadowResult, file: Path) -> None:
    """Write a page that is headed by the shadow verdict. One that came before any look is not in the store."""
    past = samples.decisions(workspace, result.candidate.system_id)
    same = [stored for stored in past if as_json(stored.result) == as_json(result)]
    write(workspace, same[-1] if same else StoredDecision("", now(), result, "", False, "", {}, {}), file)


def gather(workspace: Workspace, stored: StoredDecision) -> dict[str, Any]:
    """Each key is a variable of the page's templates. The decision is the gate's or shadow evaluation's."""
    stored = replace(stored, provenance=_NO_GROUNDS | stored.provenance)
    result, system_id = stored.result, stored.result.candidate.system_id
    task_set = replace(task_sets.as_stored(workspace, result.task_set), cases_beside=result.cases_beside)
    in_shadow = isinstance(result, ShadowResult)
    if isinstance(result, ShadowResult):
        task_set = samples.named(task_set, result) or task_set.narrowed_to([])
    task_set = report_items.with_used_reserve(task_set, stored)
    looks = samples.verdicts(workspace, system_id, pl.col("decided_at") <= stored.decided_at if in_shadow else True)
    block_id = None if result.verdict == "block" else shadow_block(workspace.store, system_id)
    blocks = samples.decisions(workspace, system_id, where=pl.col("decision_id") == block_id) if block_id else []
    # A privacy rule that was added since then applies to the examples that the verdicts quote.
    quoting = as_json([result, list(looks.values())])
    answer, cleaned_looks = task_set.recleaner.quotes(quoting, {item.item_id: item for item in task_set.items})
    systems = {"baseline": result.baseline, "candidate": result.candidate}
    return {
        "decision_id": stored.decision_id,
        "decided_at": stored.decided_at,
        "answer": from_json(type(result), answer),
        "in_shadow": in_shadow,
        "overruled_by": blocks[0] if blocks else None,
        "policy": stored.policy,
        "grounds": stored.provenance,
        "erased_since": not in_shadow and stored.set_digest != task_set.about.set_digest,
        "prompts": {} if in_shadow else {role: _prompt(workspace, system) for role, system in systems.items()},
        "releases": [] if in_shadow else _releases(workspace, stored),
        "monitored": None if in_shadow else _monitored(workspace, stored),
        "shadow_looks": from_json(list[ShadowResult], cleaned_looks),
        "listing": report_items.listing(task_set, stored),
    }


def _monitored(workspace: Workspace, shown: StoredDecision) -> monitor.MonitorRun | None:
    """Return the last run of `monitor` before another release was promoted. Later runs are about that release."""
    is_next = (pl.col("decided_at") > shown.decided_at) & pl.col("tag").ne_missing(shown.result.release)
    later = workspace.store.read("decisions", RELEASES, where=is_next & (pl.col("verdict") == "promote"))["decided_at"]
    return monitor.last_before(workspace, later.sort()[0]) if len(later) else monitor.newest(workspace)


def _prompt(workspace: Workspace, system: SystemDescription) -> str | None:
    prompt_digest = system.tuple["prompt"] or NONE
    return "" if prompt_digest == NONE else prompts.text_of(workspace, prompt_digest)


def _releases(workspace: Workspace, shown: StoredDecision) -> list[Release]:
    """Each earlier tag's last decision, oldest first, and then the one that is shown."""
    by_tag = {shown.result.release: shown}
    for earlier in newest_first(workspace, RELEASES):
        if len(by_tag) == _MOST_RELEASES:
            break
        if earlier.decided_at < shown.decided_at:
            by_tag.setdefault(earlier.result.release, earlier)
    return [Release(stored.result, stored.decided_at) for stored in reversed(by_tag.values())]
