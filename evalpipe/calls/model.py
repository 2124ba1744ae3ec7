"""Asking a model, over either transport. A fault that every call would meet stops the run and is never an answer."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import copy
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import orjson

from evalpipe.calls.completion import Completion, Messages, Refusal
from evalpipe.calls.deprecation import deprecation_notice
from evalpipe.calls.error_texts import MODERATED, account_problem, is_moderation
from evalpipe.calls.failures import Failed, Throttled, Transient, excerpt
from evalpipe.calls.forecast import kind_of_call
from evalpipe.calls.headers import EXTRA_HEADERS
from evalpipe.calls.pacer import RESUME
from evalpipe.calls.prices import NO_TOKENS, Rates, Usage
from evalpipe.calls.prompt_cache import PromptCache, PromptPrefix
from evalpipe.calls.route import route_to
from evalpipe.calls.runner import Run
from evalpipe.calls.secrets import Secrets
from evalpipe.calls.tokens import TokenCounts, size_of, size_of_messages
from evalpipe.calls.usage import total_cost
from evalpipe.config.callables import Callee
from evalpipe.conversations.sending_media import Parts, with_media
from evalpipe.errors import EvalpipeError

_PROBE = "Reply with the JSON object {}."
# OpenAI sends this with status 429, though waiting does not cure it.
_TOO_LARGE = re.compile("request too large", re.IGNORECASE)
# Bedrock gives status 424 both to a model's malformed output and, in these words, to a fault of its own.
_TRY_AGAIN = re.compile("(try|retry) your request", re.IGNORECASE)
# A rejection may quote the picture that it is about.
_BASE64 = re.compile(r"(?<=base64,)[\w+/=\\-]+|[A-Za-z0-9+/]{100,}=*")


class Transport(Protocol):
    async def send(self, request: dict[str, Any]) -> Completion: ...


@dataclass(slots=True)
class Bill:
    """What the requests behind one answer have cost, whether or not an answer came of them."""

    usd: float | None = 0.0
    tokens: Usage | None = NO_TOKENS

    @property
    def is_paid(self) -> bool:
        return self.tokens is None or self.tokens.prompt > 0

    @property
    def usage(self) -> dict[str, Any] | None:
        """Return the usage in the form that an output stores."""
        return {"tokens": asdict(self.tokens), "other_usd": 0.0} if self.tokens else None


class Model:
    def __init__(self, run: Run, config: Callee, where: str, tools: Any = None, system_id: str | None = None) -> None:
        """`system_id` is None for a judge."""
        self._route = route = route_to(config, where)
        self._transport: Transport
        if route.direct:
            from evalpipe.calls.direct_transport import DirectTransport, OllamaTransport

            direct = OllamaTransport if route.is_ollama else DirectTransport
            self._transport = direct(route, run.connections, config.timeout_s)
        else:
            from evalpipe.calls.litellm_transport import LiteLLMTransport

            self._transport = LiteLLMTransport(route, run.connections, config.timeout_s)
        self.secrets = Secrets(route.credentials())
        self._rates = Rates(config.price, route.provider, route.name)
        self._pacer, self._retries = run.pacer, config.retries
        self._batches: Transport | None = None
        if run.batch:
            from evalpipe.calls.batches.transport import BatchTransport

            route.require_batches()
            self._batches = BatchTransport(route, run.journal.ledger, run.connections, config.retries, self._meaning)
        self._batch_rates = Rates(config.price, route.provider, route.name, batch=True)
        self._takes_stated_cost = route.states_cost and config.price is None
        # A batch is worked through in any order, so a prefix might be stored at a surcharge and never read.
        self._cache = PromptCache(route, [] if run.batch else run.prefixes)
        for_judge = self._cache.parameters if system_id is None else {}
        self._parameters = for_judge | config.decoding | ({"tools": tools} if tools else {})
        self._parameters.pop(EXTRA_HEADERS, None)
        self._token_counts, self._tools_size = TokenCounts(), size_of(orjson.dumps(tools).decode()) if tools else 0
        run.connections.callback(run.journal.record_tokens, *kind_of_call(route, config, system_id), self._token_counts)
        self._takes_schema = "response_format" not in config.decoding
        self._proven = False
        self._probed_wordings: set[str] = set()
        self._probing = asyncio.Lock()

    def offered(self, tools: list[dict[str, Any]] | None) -> "Model":
        """Return the same model, over the same connections, with these tools in every request."""
        if not tools:
            return self
        model = copy(self)
        model._parameters, model._tools_size = (
            self._parameters | {"tools": tools},
            size_of(orjson.dumps(tools).decode()),
        )
        return model

    async def complete_from(
        self, prefix: PromptPrefix, rest: str, bill: Bill, schema: dict[str, Any], media: Parts | None = None
    ) -> Completion:
        """Complete a prompt, with its prefix taken from the provider's cache where that is cheaper."""
        if not self._cache.shared(prefix):
            return await self.complete(with_media(self._cache.messages(prefix, rest), media), bill, schema)
        async with self._cache.using(prefix, again=bill.is_paid) as (marked, warm):
            only_reads = marked and warm == self._cache.shared(prefix).get(marked[-1])
            reply = await self.complete(with_media(self._cache.messages(prefix, rest, marked), media), bill, schema)
        self._token_counts.warm += warm
        if only_reads and reply.usage:
            self._cache.note_reader(reply.usage)
        return reply

    async def complete(self, messages: Messages, bill: Bill, schema: dict[str, Any] | None = None) -> Completion:
        """Raises Failed if the provider rejects these messages in particular, and Transient in an outage."""
        sent = schema if self._takes_schema else None
        try:
            return await self._request(messages, sent, bill)
        except Failed as rejection:
            async with self._probing:
                if not self._proven:
                    await self._probe(messages, schema, bill)
                elif _wording(rejection) not in self._probed_wordings:
                    await self._probe_for(rejection, messages, bill)
                self._probed_wordings.add(_wording(rejection))
            if sent is None or self._takes_schema:
                raise
        return await self._request(messages, None, bill)

    async def _probe(self, like: Messages, schema: dict[str, Any] | None, bill: Bill) -> None:
        """Rejections are worded freely, so a trivial request shows whether the settings or the item is at fault."""
        messages = _trivial_messages(like)
        if schema and self._takes_schema:
            try:
                await self._request(messages, schema, bill, probe=True)
                return
            except Failed:
                self._takes_schema = False
        try:
            await self._request(messages, None, bill, probe=True)
        except Failed as failure:
            raise EvalpipeError(
                f"{self._route.where}: {self._route.model} rejects even a trivial request: {failure}. "
                "Check the account and the model's name, or remove what it does not take from decoding or tools."
            ) from None

    async def _probe_for(self, rejection: Failed, like: Messages, bill: Bill) -> None:
        """Stop the run if a trivial request gets the same rejection, as when an account runs dry part of the way."""
        try:
            await self._request(_trivial_messages(like), None, bill, probe=True)
        except (Failed, Transient) as failure:
            if _wording(failure) == _wording(rejection):
                raise EvalpipeError(
                    f"{self._route.where}: {self._route.model} has begun to reject even a trivial request: {failure}. "
                    f"Check the account's credit, quota and key. {RESUME}"
                ) from None

    async def _request(
        self, messages: Messages, schema: dict[str, Any] | None, bill: Bill, *, probe: bool = False
    ) -> Completion:
        request = {"messages": messages, **self._parameters}
        if schema:
            form = {"name": "judgment", "strict": True, "schema": schema}
            request["response_format"] = {"type": "json_schema", "json_schema": form}

        batches = None if probe else self._batches

        async def send() -> Completion:
            try:
                return await (batches or self._transport).send(request)
            except Refusal as refusal:
                raise self._meaning(refusal) from None

        completion = await (self._in_batches(send) if batches else self._pacer.attempt(send, retry_timeouts=True))
        self._proven = True
        if completion.usage and not probe:
            self._token_counts.tokens += completion.usage
            if not bill.is_paid:
                self._token_counts.calls += 1
                self._token_counts.size += size_of_messages(messages) + self._tools_size
        bill.usd = total_cost(bill.usd, self._cost(completion, in_a_batch=batches is not None))
        bill.tokens = bill.tokens and completion.usage and bill.tokens + completion.usage
        return completion

    def _cost(self, completion: Completion, *, in_a_batch: bool) -> float | None:
        if self._takes_stated_cost and completion.stated_cost is not None:
            return completion.stated_cost
        # A provider may serve a request on another tier than the one that was asked for, and bills that one.
        service_tier = completion.service_tier or self._parameters.get("service_tier")
        return (self._batch_rates if in_a_batch else self._rates).cost(completion.usage, service_tier)

    async def _in_batches(self, send: Callable[[], Awaitable[Completion]]) -> Completion:
        """A batch has no rate limit or timeout to keep. What it leaves unanswered goes into the next."""
        for _ in range(self._retries):
            with suppress(Transient):
                return await send()
        return await send()

    def _meaning(self, refusal: Refusal) -> Exception:
        route, status = self._route, refusal.status
        message = f"HTTP {status} {excerpt(self.secrets.hide(_BASE64.sub('[media]', refusal.text)))}".strip()
        if status == 403 and is_moderation(refusal.text):
            return Failed(MODERATED)
        if status in (401, 403) and (advice := route.credential_chain):
            # After these words AWS quotes the signed headers, and so a role's session token.
            reason = message.partition("The Canonical String")[0].strip()
            return EvalpipeError(
                f"{route.where}: the credential chain of {route.provider} gave no credentials that may use "
                f"{route.model} ({reason}). {advice} {RESUME}"
            )
        if status in (401, 403):
            # The body is left out, since providers quote a part of the key in it.
            state = "was refused" if route.key() else "is not set"
            return EvalpipeError(
                f"{route.where}: the key in {route.key_variable} {state} (HTTP {status}). "
                f"Set it to a key that may use {route.model}, or name another variable with api_key_env. {RESUME}"
            )
        if problem := account_problem(f"HTTP {status} {refusal.text}", rate_limited=status == 429):
            with_key = "" if route.credential_chain else f", with the key in {route.key_variable}"
            return EvalpipeError(f"{route.where}{with_key}: {problem} {RESUME}")
        if status < 400:
            return EvalpipeError(
                f"{route.where}: the endpoint redirects (HTTP {status}), and a key is not sent on to another address. "
                "Set api_base to the final one."
            )
        if status == 404 and (notice := deprecation_notice(route.model)):
            return EvalpipeError(
                f"{route.where}: the endpoint does not know {route.model} ({message}). "
                f"By LiteLLM's model file, {notice}. Name a current model, or check api_base."
            )
        if status in (404, 405):
            return EvalpipeError(
                f"{route.where}: the endpoint does not know {route.model} ({message}). "
                "Check the model's name, and api_base, which for an OpenAI-compatible server usually ends in /v1."
            )
        if status == 429 and not _TOO_LARGE.search(refusal.text):
            return Throttled(message, refusal.retry_after_s)
        if status >= 500 or status in (408, 409) or (status == 424 and _TRY_AGAIN.search(refusal.text)):
            return Transient(message, refusal.retry_after_s)
        return Failed(message)


def _trivial_messages(like: Messages) -> Messages:
    roles = ["system", "user"] if like and like[0].get("role") == "system" else ["user"]
    return [{"role": role, "content": _PROBE} for role in roles]


def _wording(failure: Exception) -> str:
    """Return a failure's message without the ids and counts that differ from one request to the next."""
    return re.sub(r"(?<!^HTTP )\b\w*\d\w*", "", str(failure))
