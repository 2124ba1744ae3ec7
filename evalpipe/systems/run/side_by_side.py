"""Gives one input to several systems. Its calls go to the journal alone, so no score or verdict rests on them yet."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from evalpipe.calls.missing import Missing
from evalpipe.calls.usage import CallUsage
from evalpipe.conversations.messages import Unreadable
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.privacy.run.key import project_key
from evalpipe.store.workspace import Workspace
from evalpipe.systems.passing_faults import is_passing_fault
from evalpipe.systems.run import outputs
from evalpipe.systems.run.fresh import is_new_start
from evalpipe.systems.run.trials import Trial, trial_of
from evalpipe.systems.running import run_system
from evalpipe.systems.system import System, is_opaque, resolve_system
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.pseudonymising import ItemMaker
from evalpipe.tasksets.run import task_sets
from evalpipe.traffic.requests import written_request


@dataclass(frozen=True, slots=True)
class Reply:
    system: str
    system_id: str
    output: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    error: str | None = None
    """The system's own failure."""
    missing: str | None = None
    """Why there is neither an output nor a failure, as in an outage."""
    latency_ms: float | None = None
    cost_usd: float | None = None


@dataclass(frozen=True, slots=True)
class SideBySide:
    input: str | list[dict[str, Any]]
    """As the systems were given it, with pseudonyms."""
    reference: Any
    replies: list[Reply]


def on_text(
    workspace: Workspace,
    text: str,
    names: Sequence[str],
    usage: CallUsage,
    context: str | None,
    attributes: Mapping[str, str],
) -> SideBySide:
    systems = [resolve_system(workspace, name) for name in _members(workspace, names)]
    if not text.strip():
        raise EvalpipeError("The input is empty. Give its text in quotes, before the systems' names.")
    values = dict.fromkeys(("id", "reference", "names")) | {**attributes, "input": text, "context": context}
    try:
        request = written_request(values, attributes)
    except Unreadable as fault:
        raise EvalpipeError(f"The input cannot be read: {fault}. Correct it.") from None
    maker = ItemMaker(project_key(workspace), PrivacyRules.of(workspace), with_media=workspace.config.privacy.media)
    item = maker.item("", request)
    return SideBySide(item.input, None, [_reply(system, _asked(workspace, system, item, usage)) for system in systems])


def on_item(workspace: Workspace, wanted: str, names: Sequence[str], usage: CallUsage) -> SideBySide:
    """`wanted` is the id of an open item, or of its request. An output that is stored already is shown as it is."""
    task_set = task_sets.load(workspace)
    item = next((item for item in task_set.items if wanted in (item.item_id, item.request_id)), None)
    item = item or next((item for item in task_set.reserve if wanted in (item.item_id, item.request_id)), None)
    if item is None:
        raise EvalpipeError(
            f'Task set {task_set.version} has no open item "{wanted}", and a sealed one is never shown. '
            'List the ids with `evalpipe sql "select item_id, input from items"`, or leave out --item to try a text.'
        )
    trials = [trial_of(task_set.narrowed_to([item]), name) for name in _members(workspace, names)]
    replies = [_reply(trial.system, _stored_or_asked(trial, item, usage)) for trial in trials]
    return SideBySide(item.input, item.reference, replies)


def _members(workspace: Workspace, names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(member for name in names for member in workspace.config.members(name) or [name]))


def _stored_or_asked(trial: Trial, item: Item, usage: CallUsage) -> Output | Missing:
    stored = outputs.load(trial).get(item.item_id)
    if stored and not stored.will_be_rerun and not is_new_start(trial):
        usage.reused += 1
        return stored
    if not trial.callable:
        return Missing("it has no stored output for this item, and cannot be asked")
    return _asked(trial.workspace, trial.system, item, usage, stored.rerun + 1 if stored else 0)


def _asked(
    workspace: Workspace, system: System, item: Item, usage: CallUsage, first_rerun: int = 0
) -> Output | Missing:
    """A passing fault that the journal holds is asked about once more."""
    if is_opaque(workspace, system.name):
        # Under its own id, the journal could give what an earlier deployment answered.
        system = replace(system, system_id=digest(system.system_id, uuid.uuid4().hex))
    reruns, calls_before = count(first_rerun), usage.system
    while True:
        again = {item.item_id: rerun} if (rerun := next(reruns)) else None
        answer = run_system(workspace, system, [item], usage, reruns=again)[item.item_id]
        is_final = usage.system > calls_before or system.kind == "recorded"
        if is_final or isinstance(answer, Missing) or not is_passing_fault(answer.error):
            return answer


def _reply(system: System, answer: Output | Missing) -> Reply:
    if isinstance(answer, Missing):
        return Reply(system.name, system.system_id, missing=answer.why)
    return Reply(
        system.name,
        system.system_id,
        output=answer.text,
        tool_calls=answer.tool_calls,
        error=answer.error,
        latency_ms=answer.latency_ms,
        cost_usd=answer.cost_usd,
    )
