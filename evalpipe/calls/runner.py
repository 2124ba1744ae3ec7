"""Every outside call goes through here: made once, paced, journalled as it returns, and counted."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future, wait
from contextlib import AsyncExitStack, ExitStack, suppress
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from evalpipe.calls.functions import UserFunction
from evalpipe.calls.journal import Answer, open_journal
from evalpipe.calls.missing import Missing
from evalpipe.calls.modules import importing_from, load_function
from evalpipe.calls.pacer import Pacer
from evalpipe.calls.spending_limit import Allowance, SpendingLimit, unpriced
from evalpipe.calls.tally import Estimate, Tally
from evalpipe.config.callables import Callee as Configured
from evalpipe.config.callables import Limits
from evalpipe.config.project import Project
from evalpipe.progress import track

_LOOK_UP_S = 0.1

Request = TypeVar("Request")
Ask = Callable[[Request], Awaitable[Answer]]


@dataclass(frozen=True, slots=True)
class Call(Generic[Request]):
    key: str
    """A digest of all that can change the answer."""
    item_id: str
    request: Request


class Run:
    """What a callee may use while its calls are being made."""

    def __init__(self, project: Project, limits: Limits, where: str, imports: ExitStack) -> None:
        self.pacer = Pacer(limits, where)
        self.connections = AsyncExitStack()
        self._root = project.root
        self._imports = imports
        self._importing = False

    def function(self, function: str, where: str) -> UserFunction:
        if not self._importing:
            self._imports.enter_context(importing_from(self._root))
            self._importing = True
        return UserFunction(load_function(self._root, function, where))


@dataclass(frozen=True)
class Callee(Generic[Request]):
    role: Literal["system", "judge"]
    where: str
    """Its place in evalpipe.yaml, such as systems.v2."""
    limits: Limits
    prepare: Callable[[Run], Ask[Request]]
    """Called only if the journal lacks something, so a repeated run needs no key and imports nothing."""
    estimate: Callable[[Sequence[Request]], Estimate] | None = None
    """For a model, what these requests would cost."""


def unanswered(project: Project, calls: Sequence[Call[Request]]) -> list[Call[Request]]:
    """The distinct calls that a run would have to make."""
    distinct = {call.key: call for call in calls}
    with open_journal(project) as journal:
        known = journal.answers(distinct)
    return [call for key, call in distinct.items() if key not in known]


def run_calls(project: Project, callee: Callee[Request], calls: Sequence[Call[Request]], tally: Tally) -> list[Answer]:
    """Each call's answer, in order."""
    alike: dict[str, list[Call[Request]]] = {}
    for call in calls:
        alike.setdefault(call.key, []).append(call)
    with open_journal(project) as journal:
        answers = journal.answers(alike)
        for cost_usd in [*(answer.cost_usd for answer in answers.values()), *journal.wasted(alike)]:
            tally.charge(cost_usd)
        # In the order of their digests, a run of failures says something about the callee and not about one stratum.
        pending = [alike[key][0] for key in sorted(alike.keys() - answers.keys())]
        tally.reused += len(calls) - len(pending)

        def finish(key: str, answer: Answer) -> None:
            journal.write(key, list(dict.fromkeys(call.item_id for call in alike[key])), answer)
            answers[key] = answer
            setattr(tally, callee.role, getattr(tally, callee.role) + 1)
            tally.charge(answer.cost_usd)

        outage = _make(project, callee, pending, finish, tally.limit) if pending else None
        journal.settle(alike)
    unasked = Answer(Missing(outage or "not asked"), 0.0)
    return [answers.get(call.key, unasked) for call in calls]


def _make(
    project: Project,
    callee: Callee[Request],
    calls: list[Call[Request]],
    finish: Callable[[str, Answer], None],
    limit: SpendingLimit | None,
) -> str | None:
    """Make the calls, or as many as come before an outage, which is returned."""
    queue = iter(calls)
    allowance, weights = _allowance(callee, calls, limit) if limit else (None, {})
    with ExitStack() as imports:
        run = Run(project, callee.limits, callee.where, imports)
        ask = callee.prepare(run)

        async def work() -> None:
            while not run.pacer.outage and (call := next(queue, None)):
                if allowance and not await allowance.admit(weights[call.key]):
                    return
                finish(call.key, answer := await ask(call.request))
                if allowance:
                    allowance.settle(weights.pop(call.key), answer.cost_usd, failed=answer.failed)
                advance(1)

        async def work_together() -> None:
            async with run.connections, asyncio.TaskGroup() as workers:
                for _ in range(min(callee.limits.concurrency, len(calls))):
                    workers.create_task(work())

        with track(f"Calling {callee.role} {callee.where.partition('.')[2]}", len(calls)) as advance:
            _on_its_own_loop(work_together())
    if allowance and (stop := allowance.stop(list(weights.values()))):
        raise stop
    return run.pacer.outage


def _allowance(
    callee: Callee[Request], calls: list[Call[Request]], limit: SpendingLimit
) -> tuple[Allowance, dict[str, float]]:
    """With each call's weight, by its key."""
    keys = [call.key for call in calls]
    foreseen = callee.estimate([call.request for call in calls]) if callee.estimate else None
    if foreseen is None or (foreseen.cost_usd is None and not limit.needs_prices):
        paid = limit.needs_prices and isinstance(callee.limits, Configured) and callee.limits.model is not None
        return Allowance(limit, callee.where, foreseen=False, paid=paid), dict.fromkeys(keys, 1.0)
    if foreseen.cost_usd is None:
        raise unpriced(callee.where)
    return Allowance(limit, callee.where, foreseen=True, paid=True), dict(zip(keys, foreseen.each_usd, strict=True))


def _on_its_own_loop(work: Coroutine[Any, Any, None]) -> None:
    """The caller's thread may have a loop already, or be interrupted; then the work is cancelled in good order."""
    started: Future[asyncio.Task[Any]] = Future()
    ended: Future[BaseException | None] = Future()

    async def main() -> None:
        started.set_result(task := asyncio.create_task(work))
        await task

    def serve() -> None:
        try:
            asyncio.run(main())
        except BaseException as error:
            ended.set_result(error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error)
        else:
            ended.set_result(None)

    threading.Thread(target=serve, name="evalpipe-calls", daemon=True).start()
    try:
        # A signal that another thread receives does not wake this one, so it looks up now and then.
        while not wait([ended], _LOOK_UP_S).done:
            pass
    except BaseException:
        task = started.result()
        while not ended.done():
            with suppress(RuntimeError):  # the loop has just closed
                task.get_loop().call_soon_threadsafe(task.cancel)
            wait([ended], 10 * _LOOK_UP_S)
        raise
    if (error := ended.result()) is not None:
        raise error
