"""Runs a system on items. The system's own failure is an output, and a provider's outage is missing evidence."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from evalpipe.calls.failures import Failed, Transient
from evalpipe.calls.functions import UserFunction
from evalpipe.calls.journal import Answer
from evalpipe.calls.missing import Missing
from evalpipe.calls.model import Bill
from evalpipe.calls.pacer import Pacer
from evalpipe.calls.runner import Ask, Call, Callee, Run, run_calls, unanswered
from evalpipe.calls.usage import CallUsage, Estimate, total_cost
from evalpipe.config.callables import Limits
from evalpipe.config.project import LOGGED
from evalpipe.identity import digest
from evalpipe.privacy.leak import Leak
from evalpipe.privacy.pseudonym_forms import NAME_PART, kind_of
from evalpipe.privacy.recogniser import recogniser
from evalpipe.privacy.run.key import key_digest, key_if_here, project_key
from evalpipe.store.workspace import Workspace
from evalpipe.systems.command_kind import CommandKind
from evalpipe.systems.kind import Kind
from evalpipe.systems.python_kind import PythonKind
from evalpipe.systems.recorded_kind import RecordedKind
from evalpipe.systems.replies import from_value
from evalpipe.systems.system import System
from evalpipe.systems.view import for_a_system, view_of
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output, cleaned, noted_secrets, without_secrets
from evalpipe.traffic.run.tables import read_rows

_Request = tuple[Item, Any]


def run_system(
    workspace: Workspace,
    system: System,
    items: Sequence[Item],
    call_usage: CallUsage,
    repeat: int = 1,
    keep: Callable[[dict[str, Output | Missing]], None] = lambda _: None,
    reruns: Mapping[str, int] | None = None,
) -> dict[str, Output | Missing]:
    """Return each item's output by its id. Another `repeat` asks afresh, and `keep` is called with the outputs so far.

    `reruns` numbers the items that are asked again after a passing fault, so that the journal does not repeat it.
    """
    if system.kind == LOGGED:
        return {item.item_id: Missing("the logs hold no output for this item") for item in items}
    kind = _kind_of(workspace, system)
    recorded = system.kind == "recorded"
    key = project_key(workspace) if recorded and any(item.replaced for item in items) else _live_key(kind, items)
    estimate = partial(kind.estimate, like=()) if system.kind == "model" else None
    callee = Callee("system", kind.where, kind.config, partial(_asker, kind, key), estimate)

    def keep_outputs(so_far: dict[int, Answer]) -> None:
        keep({items[index].item_id: _restored(answer) for index, answer in so_far.items()})

    calls = _calls(kind, items, key, repeat, reruns or {})
    answers = run_calls(workspace, callee, calls, CallUsage() if recorded else call_usage, keep_outputs)
    return {item.item_id: _restored(answer) for item, answer in zip(items, answers, strict=True)}


def estimate_system(
    workspace: Workspace,
    system: System,
    items: Sequence[Item],
    like: Sequence[Output] = (),
    repeat: int = 1,
    reruns: Mapping[str, int] | None = None,
) -> Estimate:
    """Estimate what `run_system` would still have to pay for."""
    if system.kind == LOGGED:
        return Estimate()
    kind = _kind_of(workspace, system)
    calls = unanswered(workspace, _calls(kind, items, _live_key(kind, items), repeat, reruns or {}))
    return kind.estimate([call.request for call in calls], like) if calls else Estimate()


def recorded_ids(workspace: Workspace, system: System) -> set[str]:
    """Return the ids of the items and requests that a recorded system's file has a row for."""
    table = workspace.config.systems[system.name].recorded
    assert table is not None
    return {row_id for row in read_rows(workspace, table, ["id"]) if (row_id := row.values["id"])}


def _live_key(kind: Kind, items: Sequence[Item]) -> bytes | None:
    if any(map(expects_a_name, items)):
        return project_key(kind.workspace)
    return key_if_here(kind.workspace) if _may_look_up_values(kind) else None


def _may_look_up_values(kind: Kind) -> bool:
    """A model sees only pseudonyms. The users' own code may look up the very values that they stand for."""
    return kind.system.kind != "model" or bool(kind.config.post_processing)


def expects_a_name(item: Item) -> bool:
    """Any system may know that the answer is Marie Curie, and only the key gives her the reference's pseudonyms."""
    reference = str([item.reference, item.tool_results]).lower()
    return any(
        kind_of(pseudonym) == NAME_PART and pseudonym.lower() in reference for pseudonym in item.replaced.values()
    )


def _kind_of(workspace: Workspace, system: System) -> Kind:
    """Two kinds are imported here, since they need heavy libraries that the others do without."""
    match system.kind:
        case "model":
            from evalpipe.systems.model_kind import ModelKind

            return ModelKind(workspace, system)
        case "http":
            from evalpipe.systems.http_kind import HttpKind

            return HttpKind(workspace, system)
        case "command":
            return CommandKind(workspace, system)
        case "recorded":
            return RecordedKind(workspace, system)
        case _:
            return PythonKind(workspace, system)


def _calls(
    kind: Kind, items: Sequence[Item], key: bytes | None, repeat: int, reruns: Mapping[str, int]
) -> list[Call[_Request]]:
    calls = []
    for item in items:
        request = kind.request(item)
        # The journalled output has been post-processed and cleaned, and both look at the whole item.
        seen = [item.input, item.context, dict(item.attributes), dict(item.replaced), *item.rare_parts]
        needs_key = item.replaced and (_may_look_up_values(kind) or expects_a_name(item))
        keyed = key_digest(key) if key and needs_key else None
        # A much-repeated input recurs in the reserve, and is answered afresh each time so that no one output decides.
        own = item.item_id if item.is_one_request else kind.config.post_processing and item.item_id
        after = [seen, keyed, kind.rules.digest, own, *sorted(kind.system.libraries.items())]
        draw = [repeat, reruns[item.item_id]] if item.item_id in reruns else repeat
        call_key = digest(kind.system.system_id, request, after, draw)
        calls.append(Call(call_key, item.item_id, (item, request), sealed=item.subset == "sealed"))
    return calls


def _asker(kind: Kind, key: bytes | None, run: Run) -> Ask[_Request]:
    answer, secrets = kind.prepare(run)
    if kind.rules.model:
        # A model that cannot be loaded must stop the run before a call is paid for.
        recogniser(kind.rules.model, kind.rules.root)
    written = kind.config.post_processing
    post_processing = run.function(written, f"{kind.where}.post_processing") if written else None
    # Post-processing has the system's timeout, and is no request to count against its rate.
    unpaced = Pacer(Limits(timeout_s=kind.config.timeout_s), kind.where)

    async def clean(output: Output, item: Item) -> Output:
        work = partial(cleaned, without_secrets(output, secrets), item, key, rules=kind.rules)
        # On this loop, a model's time would count as the latency of the calls in flight.
        return await asyncio.to_thread(work) if kind.rules.model else work()

    async def ask(request: _Request) -> Answer:
        item, sent = request
        bill = Bill()
        try:
            output = await answer(item, sent, bill)
        except Transient as failure:
            return Answer(Missing((await clean(Output(error=str(failure)), item)).error or ""), bill.usd)
        except Failed as failure:
            output = Output(error=str(failure))
            if kind.system.kind == "model":
                output = replace(output, cost_usd=bill.usd, usage=bill.usage)
        if post_processing and (output.error is None or output.text == ""):
            output = await _post_processed(output, for_a_system(kind.workspace, item), post_processing, unpaced)
        return _journalled(await clean(output, item))

    return ask


async def _post_processed(output: Output, item: Item, function: UserFunction, pacer: Pacer) -> Output:
    """Apply the users' post-processing. A model's empty reply comes here too, since a fallback is meant for that."""
    view = view_of(item) if output.context is None else view_of(item, context=output.context)
    try:
        value, latency_ms = await pacer.attempt(lambda: function(output.text or "", view))
        new = from_value(value)
    except Failed as failure:
        return replace(output, error=f"post_processing: {failure}")
    return replace(
        output,
        text=new.text,
        context=output.context if new.context is None else new.context,
        tool_calls=new.tool_calls or output.tool_calls,
        finish_reason=new.finish_reason or output.finish_reason,
        error=None if new.answered else output.error,
        latency_ms=None if output.latency_ms is None else output.latency_ms + latency_ms,
        cost_usd=total_cost(output.cost_usd, new.cost_usd or 0),
        usage=output.usage and output.usage | {"other_usd": new.cost_usd or 0.0},
    )


def _journalled(output: Output) -> Answer:
    texts = {name: getattr(output, name) for name in ("text", "context", "tool_calls", "trajectory", "error")}
    leaks = [[leak.kind, leak.pseudonym, leak.fingerprint] for leak in output.leaks]
    facts = {name: getattr(output, name) for name in ("latency_ms", "usage", "finish_reason", "served_model")}
    return Answer({**texts, **facts, "leaks": leaks, "secrets": list(output.secrets)}, output.cost_usd)


def _restored(answer: Answer) -> Output | Missing:
    if isinstance(answer.value, Missing):
        return answer.value
    leaks = tuple(Leak(*leak) for leak in answer.value["leaks"])
    parts = [answer.value[name] for name in ("text", "tool_calls", "context")]
    secrets = noted_secrets(answer.value.get("secrets"), parts)
    return Output(**{**answer.value, "leaks": leaks, "secrets": secrets}, cost_usd=answer.cost_usd)
