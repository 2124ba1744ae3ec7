"""What the two batch APIs have in common. A request that creates a batch is never repeated blindly."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from evalpipe.calls.batch_ledger import Entry
from evalpipe.calls.completion import Completion, Refusal
from evalpipe.calls.failures import Failed, Throttled, Transient, Unreachable
from evalpipe.calls.pacer import Pacer
from evalpipe.calls.route import Route
from evalpipe.calls.web import Web, parse_url
from evalpipe.config.callables import Limits
from evalpipe.errors import EvalpipeError

GO_ON = "Submitted batches are kept track of, so the same command goes on from here."
_TRANSFER_S = 1800

Meaning = Callable[[Refusal], Exception]


class TooLarge(Exception):
    """The provider takes no batch of this size."""


class Unsure(Exception):
    """The provider may or may not have created the batch."""


@dataclass
class Ended:
    """A batch that is over. Only completions are charged for."""

    results: dict[str, Completion | Exception] = field(default_factory=dict)
    """The result of each request, by its custom id."""
    cancelled: bool = False
    queue_was_full: bool = False
    fault: str | None = None
    """Why the provider refused it as a whole."""


class Service(ABC):
    MOST_REQUESTS: int
    MOST_BYTES: int
    KEEPS_TOKENS: bool
    """Whether a batch can carry our name for it."""
    _CURSOR: str
    _BATCHES: str

    def __init__(self, route: Route, base: str, connections: AsyncExitStack, retries: int, meaning: Meaning) -> None:
        url = parse_url(base)
        if url is None:
            raise EvalpipeError(f"{route.where}: api_base is not a URL. Write it like http://localhost:8000/v1.")
        self._route, self._base, self._meaning = route, url, meaning
        self._headers = route.headers()
        self._web = Web(connections, _TRANSFER_S, any_size=True)
        self._pacer = Pacer(Limits(timeout_s=_TRANSFER_S, retries=retries), route.where)

    @abstractmethod
    def line(self, custom_id: str, request: dict[str, Any]) -> bytes:
        """Turn a request in OpenAI's form into one line of a batch."""

    @abstractmethod
    async def stage(self, lines: Sequence[bytes]) -> Callable[[str], bytes]:
        """Do all that is free, and return a function from our name for the batch to the body that creates it."""

    @abstractmethod
    def could_be(self, batch: dict[str, Any], entry: Entry) -> bool: ...

    @abstractmethod
    async def ended(self, batch_id: str) -> Ended | None: ...

    async def create(self, body: bytes) -> str:
        text = await self._call("POST", self._BATCHES, lambda: body, creates=True)
        try:
            return str(json.loads(text)["id"])
        except (ValueError, LookupError, TypeError):
            raise Unsure("the reply names no batch") from None

    async def newest(self) -> str | None:
        return next((batch["id"] for batch in (await self._json(self._BATCHES, limit="1"))["data"]), None)

    async def since(self, batch_id: str | None) -> AsyncIterator[dict[str, Any]]:
        """Yield the account's later batches, the newest first."""
        cursor: dict[str, str] = {}
        while True:
            page = await self._json(self._BATCHES, limit="100", **cursor)
            for batch in page["data"]:
                if batch["id"] == batch_id:
                    return
                yield batch
            if not (page.get("has_more") and page["data"]):
                return
            cursor = {self._CURSOR: page["data"][-1]["id"]}

    async def _json(self, path: str, **query: str) -> Any:
        return json.loads(await self._call("GET", path, query=query))

    async def _lines(self, path: str) -> Iterator[Any]:
        # A reply's text may hold any other kind of line break.
        return (json.loads(line) for line in (await self._call("GET", path)).split("\n") if line.strip())

    async def _call(
        self,
        method: str,
        path: str,
        body: Callable[[], bytes | aiohttp.FormData | None] = lambda: None,
        *,
        query: dict[str, str] | None = None,
        creates: bool = False,
    ) -> str:
        url = self._base.joinpath(path).with_query({**self._base.query, **(query or {})})

        async def send() -> str:
            sent = body()
            headers = self._headers | ({"content-type": "application/json"} if isinstance(sent, bytes) else {})
            try:
                response = await self._web.request(method, url, headers, sent)
                if response.status >= 300:
                    raise self._refusal(path, Refusal(response.status, response.text, response.retry_after_s))
            except Transient as failure:
                if creates and not isinstance(failure, Throttled | Unreachable):
                    raise Unsure(str(failure)) from None
                raise
            return response.text

        try:
            return await self._pacer.attempt(send, retry_timeouts=not creates)
        except Failed as timeout:
            raise Unsure(str(timeout)) from None
        except Transient as failure:
            raise EvalpipeError(f"{self._route.where}: the batch API is failing: {failure}. {GO_ON}") from None

    def _refusal(self, path: str, refusal: Refusal) -> Exception:
        where = self._route.where
        if refusal.status == 413:
            return TooLarge()
        if refusal.status in (404, 405) and path in (self._BATCHES, "files"):
            return EvalpipeError(f"{where}: the endpoint has no batch API (HTTP {refusal.status}). Leave out --batch.")
        if refusal.status == 404:
            return EvalpipeError(
                f"{where}: the provider does not know {path}. Use the key that submitted the batch. If it has been "
                "deleted, delete .evalpipe/journal.sqlite, and its calls are submitted again."
            )
        meant = self._meaning(refusal)
        return (
            EvalpipeError(f"{where}: the batch API refuses: {meant}. {GO_ON}") if isinstance(meant, Failed) else meant
        )
