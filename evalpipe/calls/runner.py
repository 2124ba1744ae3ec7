"""Every outside call goes through here: made once, paced, journalled as it returns, and counted."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Literal, TypeVar

from filelock import FileLock, Timeout

from evalpipe.calls.checkpoints import checkpointing
from evalpipe.calls.concurrency import MOST, Concurrency, keep_busy
from evalpipe.calls.deprecation import warn_if_deprecated
from evalpipe.calls.functions import UserFunction
from evalpipe.calls.journal import Answer, Journal, open_journal
from evalpipe.calls.missing import Missing
from evalpipe.calls.modules import importing_from, load_function
from evalpipe.calls.muting import muted
from evalpipe.calls.own_loop import on_its_own_loop
from evalpipe.calls.pacer import Pacer
from evalpipe.calls.prompt_cache import PromptPrefix, first_of_each_ahead
from evalpipe.calls.shared_rate_limiter import shared_rate_limiter
from evalpipe.calls.spending_limit import Allowance, SpendingLimit, unpriced, unreported
from evalpipe.calls.usage import CallUsage, Estimate, total_cost
from evalpipe.config.callables import Callee as Configured
from evalpipe.config.callables import Limits, System
from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.progress import track

CALL_KEY: ContextVar[str] = ContextVar("call_key")
"""The key of the call that this task is making."""

Request = TypeVar("Request")
Ask = Callable[[Request], Awaitable[Answer]]


@dataclass(frozen=True, slots=True)
class Call(Generic[Request]):
    key: str
    """A digest of all that can change the answer."""
    item_id: str
    request: Request
    sealed: bool = False
    """Whether the request may hold a sealed item's text."""


@dataclass
class Run:
    """What a callee may use while its calls are being made."""

    pacer: Pacer
    journal: Journal
    prefixes: Sequence[PromptPrefix]
    batch: bool
    root: Path
    imports: ExitStack
    connections: AsyncExitStack = field(default_factory=AsyncExitStack)
    _importing: bool = False

    def function(self, function: str, where: str) -> UserFunction:
        if not self._importing:
            self.imports.enter_context(importing_from(self.root))
            self._importing = True
        return UserFunction(load_function(self.root, function, where))


@dataclass(frozen=True)
class Callee(Generic[Request]):
    role: Literal["system", "judge"]
    where: str
    """Its place in evalpipe.yaml, such as systems.v2."""
    limits: Limits
    prepare: Callable[[Run], Ask[Request]]
    """It is called only if the journal lacks something, so a repeated run needs no key and imports nothing."""
    estimate: Callable[[Sequence[Request]], Estimate] | None = None
    """For a model, it gives what these requests would cost."""
    prefix: Callable[[Request], PromptPrefix] | None = None
    """For a model judge, it gives the start of a request's prompt."""

    def cost_of(self, requests: Sequence[Request]) -> Estimate:
        return self.estimate(requests) if self.estimate else Estimate(len(requests), None)


def unanswered(project: Project, calls: Sequence[Call[Request]]) -> list[Call[Request]]:
    """Return the distinct calls that a run would have to make."""
    distinct = {call.key: call for call in calls}
    with open_journal(project) as journal:
        known = journal.answers(distinct)
    return [call for key, call in distinct.items() if key not in known]


def submitted(project: Project, calls: Sequence[Call[Request]]) -> set[str]:
    """Return the keys of the calls that are in a provider's batch, and so already paid for."""
    with open_journal(project) as journal:
        return journal.ledger.submitted(call.key for call in calls)


def run_calls(
    project: Project,
    callee: Callee[Request],
    calls: Sequence[Call[Request]],
    call_usage: CallUsage,
    keep: Callable[[dict[int, Answer]], None] | None = None,
) -> list[Answer]:
    """Return each call's answer, in order. Each minute, and on an error, `keep` gets the answers so far by index."""
    calls_by_key: dict[str, list[Call[Request]]] = {}
    for call in calls:
        calls_by_key.setdefault(call.key, []).append(call)
    batch = call_usage.batch and callee.estimate is not None
    with open_journal(project) as journal:
        answers = journal.answers(calls_by_key)
        for cost_usd in [*(answer.cost_usd for answer in answers.values()), *journal.wasted(calls_by_key)]:
            call_usage.charge(cost_usd)
        answers |= {
            key: Answer(call_usage.given_up[key], 0.0) for key in call_usage.given_up.keys() & calls_by_key.keys()
        }
        # In the order of their digests, a run of failures says something about the callee and not about one stratum.
        pending = [calls_by_key[key][0] for key in sorted(calls_by_key.keys() - answers.keys())]
        call_usage.reused += len(calls) - len(pending)

        def finish(key: str, answer: Answer) -> None:
            journal.write(key, list(dict.fromkeys(call.item_id for call in calls_by_key[key])), answer)
            answers[key] = answer
            setattr(call_usage, callee.role, getattr(call_usage, callee.role) + 1)
            call_usage.charge(answer.cost_usd)
            if batch:
                journal.ledger.settle(key)
                if isinstance(answer.value, Missing):
                    call_usage.given_up[key] = answer.value

        def keep_finished() -> None:
            if keep:
                keep({index: answers[call.key] for index, call in enumerate(calls) if call.key in answers})

        outage, limit = None, call_usage.limit
        concurrency = call_usage.concurrency.setdefault(callee.where, _concurrency(project, callee))
        with checkpointing(keep_finished) as meanwhile:
            if pending and batch:
                with _alone_with_batches(project, callee.where):
                    for round_of_calls in _rounds(journal, callee, pending, limit, answers) if limit else [pending]:
                        _make_calls(
                            project, journal, callee, concurrency, round_of_calls, finish, meanwhile, batch=True
                        )
            elif pending:
                outage = _make_calls(project, journal, callee, concurrency, pending, finish, meanwhile, limit)
        journal.settle(calls_by_key)
    unasked = Answer(Missing(outage or "not asked"), 0.0)
    return [answers.get(call.key, unasked) for call in calls]


def _concurrency(project: Project, callee: Callee[Request]) -> Concurrency:
    """Only a server is tried with more calls. The users' own code is not known to be cheap or safe in more threads."""
    limits = callee.limits
    is_server = isinstance(limits, Configured) and limits.kind in ("model", "http")
    if not is_server or "concurrency" in limits.model_fields_set:
        return Concurrency(limits.concurrency)
    # A trial with more calls would spoil a latency that is held to a budget.
    stays_low = isinstance(limits, System) and (project.config.gate.p95_latency_ms or limits.post_processing)
    return Concurrency(limits.concurrency, most=limits.concurrency if stays_low else MOST, timeout_s=limits.timeout_s)


def _make_calls(
    project: Project,
    journal: Journal,
    callee: Callee[Request],
    concurrency: Concurrency,
    calls: list[Call[Request]],
    finish: Callable[[str, Answer], None],
    meanwhile: Callable[[], None],
    limit: SpendingLimit | None = None,
    *,
    batch: bool = False,
) -> str | None:
    """Make the calls, or as many as come before an outage, which is returned."""
    if isinstance(callee.limits, Configured):
        warn_if_deprecated(callee.limits, callee.where)
    prefixes = [callee.prefix(call.request) for call in calls] if callee.prefix else []
    if any(prefix.common for prefix in prefixes):
        calls = [calls[index] for index in first_of_each_ahead(prefixes, concurrency.most)]
    queue = iter(calls)
    allowance, weights = _allowance(callee, calls, limit) if limit else (None, {})
    with muted() if any(call.sealed for call in calls) else nullcontext(), ExitStack() as imports:
        limiter = shared_rate_limiter(project.services, callee.limits, callee.where)
        pacer = Pacer(callee.limits, callee.where, limiter, concurrency)
        run = Run(pacer, journal, prefixes, batch, project.root, imports)
        ask = callee.prepare(run)

        async def make_next_call() -> bool:
            if pacer.outage or not (call := next(queue, None)):
                return False
            if allowance and not await allowance.admit(weights[call.key]):
                return False
            CALL_KEY.set(call.key)
            finish(call.key, answer := await ask(call.request))
            if allowance:
                allowance.settle(weights.pop(call.key), answer.cost_usd, failed=answer.failed)
            advance(1)
            return True

        async def work_together() -> None:
            async with run.connections:
                await keep_busy(lambda: len(calls) if batch else min(concurrency.allowed, len(calls)), make_next_call)

        doing = "Waiting for the batches of" if batch else "Calling"
        with track(f"{doing} {callee.role} {callee.where.partition('.')[2]}", len(calls)) as advance:
            on_its_own_loop(work_together(), meanwhile)
    if allowance and (stop := allowance.stop(list(weights.values()))):
        raise stop
    return pacer.outage


@contextmanager
def _alone_with_batches(project: Project, where: str) -> Iterator[None]:
    try:
        lock = FileLock(project.local / f"batches-{digest(where)}.lock").acquire(blocking=False)
    except Timeout:
        raise EvalpipeError(f"Another command is already waiting for the batches of {where}. Let it end.") from None
    with lock:
        yield


def _rounds(
    journal: Journal,
    callee: Callee[Request],
    calls: list[Call[Request]],
    limit: SpendingLimit,
    answers: dict[str, Answer],
) -> Iterator[list[Call[Request]]]:
    """A batch cannot be stopped part of the way, so each holds only what is foreseen to fit."""
    if earlier := journal.ledger.submitted(call.key for call in calls):
        yield [call for call in calls if call.key in earlier]
    while calls := [call for call in calls if call.key not in answers]:
        estimate = callee.cost_of([call.request for call in calls])
        if estimate.cost_usd is None:
            raise unpriced(callee.where)
        count = limit.room_in_a_batch(estimate.each_usd, guessed=bool(estimate.guessed))
        if count:
            yield calls[:count]
            spent = total_cost(*(answers[call.key].cost_usd for call in calls[:count]))
            if spent is None:
                raise unreported(callee.where)
            limit.spent_usd += spent
        if count < len(calls) and not (count and estimate.guessed):
            raise limit.reached(callee.where, len(calls) - count, sum(estimate.each_usd[count:]))


def _allowance(
    callee: Callee[Request], calls: list[Call[Request]], limit: SpendingLimit
) -> tuple[Allowance, dict[str, float]]:
    """Return the callee's allowance under the limit, and each call's weight by its key."""
    keys = [call.key for call in calls]
    estimate = callee.estimate([call.request for call in calls]) if callee.estimate else None
    if estimate is None or (estimate.cost_usd is None and not limit.needs_prices):
        paid = limit.needs_prices and isinstance(callee.limits, Configured) and callee.limits.model is not None
        return Allowance(limit, callee.where, foreseen=False, paid=paid), dict.fromkeys(keys, 1.0)
    if estimate.cost_usd is None:
        raise unpriced(callee.where)
    return Allowance(limit, callee.where, foreseen=True, paid=True), dict(zip(keys, estimate.each_usd, strict=True))
