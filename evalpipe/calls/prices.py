"""What a model call costs. An unknown cost is None, never zero."""

import importlib.util
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from evalpipe.config.callables import Price

_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
# As both OpenAI and Anthropic charge.
_IN_A_BATCH = 0.5
_TO_CACHE = 1.25
# The service tiers that have prices of their own, with the ending of those prices' names.
_SERVICE_TIERS = {"priority": "_priority", "fast": "_priority", "flex": "_flex", "ultrafast": "_ultrafast"}


@dataclass(frozen=True, slots=True)
class Usage:
    """A call's token counts. `prompt` includes those that were read from the provider's cache or written to it."""

    prompt: int
    completion: int
    cache_read: int = 0
    cache_written: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.prompt + other.prompt,
            self.completion + other.completion,
            self.cache_read + other.cache_read,
            self.cache_written + other.cache_written,
        )


NO_TOKENS = Usage(0, 0)


def litellm_folder() -> Path:
    """Find LiteLLM's folder, so that its files can be read without the seconds that importing it takes."""
    package = importlib.util.find_spec("litellm")
    assert package is not None
    assert package.origin is not None
    return Path(package.origin).parent


@cache
def _price_file() -> dict[str, dict[str, Any]]:
    models: dict[str, Any] = orjson.loads(
        (litellm_folder() / "model_prices_and_context_window_backup.json").read_bytes()
    )
    return models


def listing(*names: str) -> dict[str, Any]:
    """Return the entry of the first of these models that LiteLLM's bundled price file lists."""
    models = _price_file()
    return next((models[name] for name in names if name in models), {})


def listing_of(provider: str, name: str) -> dict[str, Any]:
    """Return the model's entry at this provider, since the same model has another price at another."""
    name = name.removeprefix("responses/")
    listed = listing(f"{provider}/{name}", name)
    return listed if listed.get("litellm_provider", "").startswith(provider) else listing(f"{provider}/{name}")


class Rates:
    """A model's dollars per token: the configured price, else the listed one."""

    def __init__(self, price: Price | None, provider: str, name: str, *, batch: bool = False) -> None:
        self._share = _IN_A_BATCH if batch else 1
        # A configured price is that of whichever tier is used, and a batch has no tiers.
        self._service_tiers = _SERVICE_TIERS if price is None and not batch else {}
        if price is None:
            self._rates = listing_of(provider, name)
        else:
            self._rates = {"input_cost_per_token": price.input / 1e6, "output_cost_per_token": price.output / 1e6}
            self._rates["cache_creation_input_token_cost"] = _TO_CACHE * price.input / 1e6
            if price.cached_input is not None:
                self._rates["cache_read_input_token_cost"] = price.cached_input / 1e6
        self._tiers = sorted((int(tier[2]) * 1000, tier[1]) for tier in map(_TIER.fullmatch, self._rates) if tier)

    def cost(self, usage: Usage | None, service_tier: object = None) -> float | None:
        """
        >>> rates = Rates(Price(input=2, output=10, cached_input=0.5), "openai", "any")
        >>> round(rates.cost(Usage(prompt=1000, completion=100, cache_read=800)), 6)
        0.0018
        """
        service = self._service_tiers.get(str(service_tier), "")
        needed = {f"{side}_cost_per_token{ending}" for side in ("input", "output") for ending in ("", service)}
        if usage is None or not needed <= self._rates.keys():
            return None
        tier = next((suffix for above, suffix in reversed(self._tiers) if usage.prompt > above), "")

        def rate(name: str, default: float = 0) -> float:
            if name + tier + service in self._rates:
                return float(self._rates[name + tier + service])
            standard = self._rates.get(name + tier, self._rates.get(name))
            return default if standard is None else float(standard * self._markup(name, service))

        fresh = rate("input_cost_per_token")
        return self._share * (
            max(usage.prompt - usage.cache_read - usage.cache_written, 0) * fresh
            + usage.cache_read * rate("cache_read_input_token_cost", fresh)
            + usage.cache_written * rate("cache_creation_input_token_cost", fresh)
            + usage.completion * rate("output_cost_per_token")
        )

    def _markup(self, name: str, service: str) -> float:
        """Return how much dearer the service tier is, for a rate that is listed only at the standard one."""
        like = name if name + service in self._rates else "input_cost_per_token"
        return float(self._rates[like + service] / self._rates[like]) if self._rates.get(like) else 1
