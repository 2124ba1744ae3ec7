"""All that a decision's report shows, from the store. It needs no system, judge or log, and holds nothing sealed."""

from dataclasses import dataclass, replace
from itertools import chain, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalpipe.errors import EvalpipeError, suggest
from evalpipe.gate.decision import Verdict
from evalpipe.gate.result import GateResult
from evalpipe.gate.run.stored_decisions import StoredDecision, newest_first
from evalpipe.monitoring.run import monitor
from evalpipe.report.html.history import Release
from evalpipe.report.html.page import render, render_shadow
from evalpipe.report.run import report_items
from evalpipe.results import as_json, from_json
from evalpipe.shadow.result import ShadowResult
from evalpipe.shadow.run import samples
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import prompts
from evalpipe.systems.run.trials import RELEASES
from evalpipe.systems.system import NONE, SystemDescription
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.recleaning import Recleaner

if TYPE_CHECKING:
    from evalpipe.gate.run.gate_requests import GateRequest

_MOST_RELEASES = 12


@dataclass(frozen=True)
class WrittenReport:
    """What `report --json` prints."""

    file: str
    bytes: int
    decision_id: str
    verdict: Verdict
    candidate: str
    baseline: str


def newest(workspace: Workspace, subject: str | None) -> StoredDecision:
    """The newest decision, or the newest on a candidate's name or system_id, a release tag or a decision_id."""
    known: dict[str, None] = {}
    for stored in newest_first(workspace):
        candidate, tag = stored.result.candidate, stored.result.release
        if subject is None or subject in (candidate.name, candidate.system_id, tag, stored.decision_id):
            return stored
        known |= dict.fromkeys(filter(None, (candidate.name, tag)))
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
    size, result = _saved(render(gather(workspace, stored)), file), stored.result
    return WrittenReport(
        str(file), size, stored.decision_id, result.verdict, result.candidate.name, result.baseline.name
    )


def write_shadow(workspace: Workspace, result: ShadowResult, file: Path) -> None:
    _saved(shadow_page(workspace, result), file)


def shadow_page(workspace: Workspace, result: ShadowResult) -> str:
    """Return a page that is headed by the shadow verdict. The gate's may be another, or not have been asked for."""
    stored = samples.verdicts(workspace, result.candidate.system_id).values()
    earlier = takewhile(lambda look: look.shadow.sample != result.shadow.sample, stored)
    rows = workspace.store.read(task_sets.SHADOW_ITEMS).unique("item_id")
    recleaner = Recleaner(workspace)
    items = recleaner.items(task_sets.shadow_items_of(rows)) if recleaner.has_work else []
    cleaned = recleaner.quotes(as_json([*earlier, result]), {item.item_id: item for item in items})
    looks = from_json(list[ShadowResult], cleaned)
    return render_shadow(looks[-1], looks)


def _saved(page: str, file: Path) -> int:
    file.parent.mkdir(parents=True, exist_ok=True)
    return file.write_bytes(page.encode())


def gather(workspace: Workspace, stored: StoredDecision) -> dict[str, Any]:
    """Each key is a variable of the page's templates."""
    drawn = task_sets.as_stored(workspace, stored.result.task_set)
    task_set = report_items.with_used_reserve(replace(drawn, cases_beside=stored.result.cases_beside), stored)
    looks = list(samples.verdicts(workspace, stored.result.candidate.system_id).values())
    # A privacy rule that was added since then applies to the examples that the verdicts quote.
    cleaned = task_set.recleaner.quotes(
        as_json([stored.result, looks]), {item.item_id: item for item in task_set.items}
    )
    result, looks = from_json(tuple[GateResult, list[ShadowResult]], cleaned)
    return {
        "decision_id": stored.decision_id,
        "decided_at": stored.decided_at,
        "answer": result,
        "policy": stored.policy,
        "grounds": stored.provenance,
        "erased_since": stored.set_digest != task_set.about.set_digest,
        "prompts": {"baseline": _prompt(workspace, result.baseline), "candidate": _prompt(workspace, result.candidate)},
        "releases": _releases(workspace, stored),
        "monitored": monitor.newest(workspace),
        "shadow_looks": looks,
        "listing": report_items.listing(task_set, stored),
    }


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
