"""Turns logged requests into pseudonymised items, each with the output that was served for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from evalpipe.calls.secrets import Secrets
from evalpipe.conversations.trajectory import trajectory_of
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.processes import map_batches
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output, cleaned, without_secrets
from evalpipe.tasksets.pseudonymising import ItemMaker
from evalpipe.traffic.requests import Request

_BATCH_REQUESTS = 500


class RawRequest(NamedTuple):
    request_id: str
    request: Request
    built_in: Mapping[str, object]
    """The attributes that were worked out for the request, and that its log does not hold."""
    latency_ms: float | None
    cost_usd: float | None


@dataclass(frozen=True)
class RequestCleaner:
    key: bytes
    rules: PrivacyRules
    secrets: Secrets
    with_media: bool

    def cleaned(self, requests: Sequence[RawRequest]) -> list[tuple[Item, Output | None]]:
        """Return each request's item and served output, in order. The steps of a conversation should be neighbours."""
        batches = (requests[start : start + _BATCH_REQUESTS] for start in range(0, len(requests), _BATCH_REQUESTS))
        # A model that recognises names uses all the cores by itself, and is too large to load in several processes.
        done = map(self._batch, batches) if self.rules.model else map_batches(self._batch, batches)
        return [pair for batch in done for pair in batch]

    def _batch(self, requests: Sequence[RawRequest]) -> list[tuple[Item, Output | None]]:
        maker = ItemMaker(self.key, self.rules, with_media=self.with_media)
        items = (maker.item(raw.request_id, raw.request, raw.built_in) for raw in requests)
        return [(item, self._served(raw, item)) for raw, item in zip(requests, items, strict=True)]

    def _served(self, raw: RawRequest, item: Item) -> Output | None:
        request = raw.request
        # With neither an output nor an error, the log does not say what was served.
        if (request.output, request.tool_calls, request.error) == (None, None, None):
            return None
        output = Output(request.output, None, request.tool_calls, request.error, raw.latency_ms, raw.cost_usd)
        output = without_secrets(replace(output, trajectory=trajectory_of(request.turn)), self.secrets)
        return cleaned(output, item, self.key, request.names, rules=self.rules)
