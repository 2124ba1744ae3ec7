"""All that a decision's report shows, from the store. It needs no system, judge or log, and holds nothing sealed."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalpipe.errors import EvalpipeError, suggest
from evalpipe.gate.run import release_verdicts
from evalpipe.identity import digest
from evalpipe.monitoring.run import monitor
from evalpipe.report.html.page import render, render_shadow
from evalpipe.report.run import report_items
from evalpipe.shadow.run import samples
from evalpipe.store.store import records
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import prompts
from evalpipe.systems.run.trials import RELEASES
from evalpipe.systems.system import NONE
from evalpipe.tasksets.run import task_sets

if TYPE_CHECKING:
    from evalpipe.gate.run.gate_requests import GateRequest

Row = Mapping[str, Any]
_NAMED_BY = ("candidate", "candidate_id", "tag", "decision_id")
_MOST_RELEASES = 12


def newest(workspace: Workspace, subject: str | None) -> Row:
    """The newest decision, or the newest on a candidate's name or system_id, a release tag or a decision_id."""
    known: dict[str, None] = {}
    for row in _newest_first(workspace):
        if subject is None or subject in (row[name] for name in _NAMED_BY):
            return row
        known |= dict.fromkeys(filter(None, (row["candidate"], row["tag"])))
    if subject is None or subject in workspace.config.systems or not known:
        on = f" on {subject}" if subject else ""
        raise EvalpipeError(f"There is no decision{on} to report yet. Run `evalpipe gate {subject or 'CANDIDATE'}`.")
    raise EvalpipeError(f'No decision has "{subject}" as its candidate, tag or id. {suggest(subject, known)}')


def giving(request: "GateRequest", answer: Row) -> Row:
    """The decision with this answer. A run that qualifies a judge records it under another digest than was asked."""
    if (standing := release_verdicts.last_decision(request)) is not None:
        return standing | {"decision": answer}
    rows = chain(request.answers(), _newest_first(request.workspace, request.folder))
    return next(row for row in rows if digest(row["decision"]) == digest(answer))


def write(workspace: Workspace, row: Row, file: Path) -> dict[str, Any]:
    """The result is what `report --json` prints."""
    size = _saved(render(gather(workspace, row)), file)
    about = {name: row[name] for name in ("decision_id", "verdict", "candidate", "baseline")}
    return {"file": str(file), "bytes": size, **about}


def write_shadow(workspace: Workspace, answer: Row, file: Path) -> None:
    """Headed by the shadow verdict. The gate's may be another, or not have been asked for."""
    earlier = samples.verdicts(workspace, answer["candidate"]["system_id"])
    _saved(render_shadow(answer, list((earlier | {answer["shadow"]["sample"]: answer}).values())), file)


def _saved(page: str, file: Path) -> int:
    file.parent.mkdir(parents=True, exist_ok=True)
    return file.write_bytes(page.encode())


def gather(workspace: Workspace, row: Row) -> dict[str, Any]:
    """Each key is a variable of the page's templates."""
    task_set = task_sets.load(workspace, row["set_version"])
    looks = list(samples.verdicts(workspace, row["candidate_id"]).values())
    answer, looks = task_set.recleaner.quotes([row["decision"], looks], {item.item_id: item for item in task_set.items})
    return {
        "decision_id": row["decision_id"],
        "decided_at": row["decided_at"],
        "answer": answer,
        "policy": row["policy"],
        "grounds": row["grounds"],
        "erased_since": row["set_digest"] != task_set.about.set_digest,
        "prompts": {role: _prompt(workspace, answer[role]["tuple"]["prompt"]) for role in ("baseline", "candidate")},
        "releases": _releases(workspace, row),
        "monitored": monitor.newest(workspace),
        "shadow_looks": looks,
        "listing": report_items.listing(task_set, row),
    }


def _prompt(workspace: Workspace, element: str) -> str | None:
    return "" if element == NONE else prompts.text_of(workspace, element)


def _releases(workspace: Workspace, row: Row) -> list[Row]:
    """Each earlier tag's last decision, oldest first, and then this one."""
    by_tag: dict[str | None, Row] = {row["tag"]: row}
    for earlier in _newest_first(workspace, RELEASES):
        if len(by_tag) == _MOST_RELEASES:
            break
        if earlier["decided_at"] < row["decided_at"]:
            by_tag.setdefault(earlier["tag"], earlier)
    return list(reversed(by_tag.values()))


def _newest_first(workspace: Workspace, *folders: str) -> Iterator[Row]:
    store = workspace.store
    for file in reversed(store.names("decisions", *folders)):
        yield from reversed(records("decisions", store.read_files("decisions", [file])))
