"""A transport that gathers all waiting requests into batches, so that what lies above it is the ordinary path.

A request's custom id follows from its content. One that the ledger knows is awaited, and not submitted again.
"""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from time import monotonic
from typing import Any

from evalpipe.calls.batch_ledger import Entry, Ledger
from evalpipe.calls.batches.anthropic_service import AnthropicService
from evalpipe.calls.batches.openai_service import OpenAIService
from evalpipe.calls.batches.service import GO_ON, Ended, Meaning, Service, TooLarge, Unsure
from evalpipe.calls.completion import Completion, Refusal
from evalpipe.calls.failures import Transient
from evalpipe.calls.route import Route
from evalpipe.calls.runner import CALL_KEY
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest

FIRST_POLL_S = 1.0
LONGEST_POLL_S = 60
SHOWS_UP_S = 60
"""How long after it was sent a batch may still appear in the provider's list."""


@dataclass(frozen=True, slots=True)
class _Waiting:
    key: str
    request: dict[str, Any]
    reply: asyncio.Future[Completion]


class BatchTransport:
    def __init__(
        self, route: Route, ledger: Ledger, connections: AsyncExitStack, retries: int, meaning: Meaning
    ) -> None:
        service = AnthropicService if route.provider == "anthropic" else OpenAIService
        self._service: Service = service(route, connections, retries, meaning)
        self._where, self._ledger, self._retries, self._meaning = route.where, ledger, retries, meaning
        self._waiting: dict[str, _Waiting] = {}
        self._collected: dict[str, Completion] = {}
        self._driver: asyncio.Task[None] | None = None
        self._most_requests = self._service.MOST_REQUESTS
        self._one_at_a_time = False
        self._unsure = 0
        self._sought_since: dict[str, float] = {}
        self._others: set[str] = set()
        """Batches that looked like one of ours, and were not."""
        connections.callback(lambda: self._driver and self._driver.cancel())

    async def send(self, request: dict[str, Any]) -> Completion:
        key = CALL_KEY.get()
        custom_id = f"{key}-{digest(request)}"
        if custom_id in self._collected:
            return self._collected[custom_id]
        self._waiting[custom_id] = waiting = _Waiting(key, request, asyncio.get_running_loop().create_future())
        if self._driver is None or self._driver.done():
            self._driver = asyncio.create_task(self._drive())
        return await waiting.reply

    async def _drive(self) -> None:
        poll_s = FIRST_POLL_S
        try:
            while await self._gathered():
                await self._submit_new()
                if any([await self._look(token) for token in self._running()]):
                    poll_s = FIRST_POLL_S
                else:
                    await asyncio.sleep(poll_s)
                    poll_s = min(1.5 * poll_s, LONGEST_POLL_S)
        except (ValueError, LookupError, TypeError):
            self._fail_all(EvalpipeError(f"{self._where}: the batch API's reply cannot be read. {GO_ON}"))
        except Exception as error:
            self._fail_all(error)

    async def _gathered(self) -> int:
        """Count the waiting requests, once every call that is ready has come."""
        count = -1
        while count != len(self._waiting):
            count = len(self._waiting)
            await asyncio.sleep(0.01)
        return count

    def _running(self) -> list[str]:
        return list(dict.fromkeys(self._ledger.tokens(self._waiting).values()))

    async def _submit_new(self) -> None:
        for lines in self._in_batches():
            if self._one_at_a_time and self._running():
                return
            try:
                await self._submit(lines)
            except TooLarge:
                if len(lines) == 1:
                    self._answer(next(iter(lines)), Refusal(413, "the request is too large for a batch", None))
                else:
                    self._most_requests = len(lines) // 2
                    await self._submit_new()
                    return

    def _in_batches(self) -> Iterator[dict[str, bytes]]:
        known = self._ledger.tokens(self._waiting)
        lines: dict[str, bytes] = {}
        size = 0
        for custom_id in [custom_id for custom_id in self._waiting if custom_id not in known]:
            line = self._service.line(custom_id, self._waiting[custom_id].request)
            if lines and (len(lines) >= self._most_requests or size + len(line) >= self._service.MOST_BYTES):
                yield lines
                lines, size = {}, 0
            lines[custom_id] = line
            size += len(line) + 1
        if lines:
            yield lines

    async def _submit(self, lines: dict[str, bytes]) -> None:
        body = await self._service.stage(list(lines.values()))
        token = self._ledger.begin(
            {custom_id: self._waiting[custom_id].key for custom_id in lines}, await self._service.newest()
        )
        try:
            self._ledger.identify(token, await self._service.create(body(token)))
        except Unsure as failure:
            self._unsure += 1
            if self._unsure > self._retries + 1:
                raise EvalpipeError(f"{self._where}: a batch cannot be submitted: {failure}. {GO_ON}") from None
        except (TooLarge, EvalpipeError):
            self._ledger.abandon(token)
            raise
        else:
            self._unsure = 0

    async def _look(self, token: str) -> bool:
        """Whether the batch is over."""
        entry = self._ledger.entry(token)
        ended = await (self._service.ended(entry.batch_id) if entry.batch_id else self._seek(entry))
        if ended:
            await self._collect(entry, ended)
        return ended is not None

    async def _seek(self, entry: Entry) -> Ended | None:
        """Find a batch whose submission was cut short. If it cannot carry our name, only its results identify it."""
        began = self._sought_since.setdefault(entry.token, monotonic())
        overdue, taken = monotonic() - began > SHOWS_UP_S, self._ledger.batch_ids() | self._others
        listed = [batch async for batch in self._service.since(entry.after)]
        for batch_id in [
            batch["id"] for batch in listed if batch["id"] not in taken and self._service.could_be(batch, entry)
        ]:
            ended = await self._service.ended(batch_id)
            if self._service.KEEPS_TOKENS or (ended and ended.results.keys() & self._ledger.custom_ids(entry.token)):
                self._ledger.identify(entry.token, batch_id)
                return ended
            if ended:
                self._others.add(batch_id)
            else:
                overdue = False
        if overdue:
            self._ledger.abandon(entry.token)
        return None

    async def _collect(self, entry: Entry, ended: Ended) -> None:
        custom_ids = self._ledger.custom_ids(entry.token)
        answers = {custom_id: result for custom_id, result in ended.results.items() if isinstance(result, Completion)}
        self._collected |= answers
        self._ledger.release(custom_ids - answers.keys())
        for custom_id, completion in answers.items():
            self._answer(custom_id, completion)
        if ended.queue_was_full and not (self._one_at_a_time and entry.size == 1):
            if self._one_at_a_time and not self._running():
                self._most_requests = max(entry.size // 2, 1)
            self._one_at_a_time = True
        elif ended.fault or (ended.cancelled and custom_ids - answers.keys()):
            # What was answered reaches the journal first.
            await self._gathered()
            fate = f"failed: {self._meaning(Refusal(400, ended.fault, None))}" if ended.fault else "was cancelled"
            raise EvalpipeError(f"{self._where}: a batch {fate}. The same command submits its unanswered calls again.")
        else:
            for custom_id in custom_ids - answers.keys():
                self._answer(custom_id, ended.results.get(custom_id) or Transient("the batch's results lack this call"))

    def _answer(self, custom_id: str, result: Completion | Exception) -> None:
        if (waiting := self._waiting.pop(custom_id, None)) and not waiting.reply.done():
            if isinstance(result, Completion):
                waiting.reply.set_result(result)
            else:
                waiting.reply.set_exception(result)

    def _fail_all(self, error: Exception) -> None:
        """One call that raises it ends all the others."""
        if self._waiting:
            self._answer(next(iter(self._waiting)), error)
