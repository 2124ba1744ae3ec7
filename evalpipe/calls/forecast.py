"""What a model's calls will cost: from the tokens that it reported before, or else from a tokenizer and a guess."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from evalpipe.calls.completion import Messages
from evalpipe.calls.deprecation import warn_if_deprecated
from evalpipe.calls.journal import open_journal
from evalpipe.calls.prices import NO_TOKENS, Rates, Usage, listing_of
from evalpipe.calls.prompt_cache import PromptCache, PromptPrefix
from evalpipe.calls.route import Route, route_to
from evalpipe.calls.tokens import TokenCounts, size_of, size_of_messages, tokens_in, tokens_in_messages
from evalpipe.calls.usage import Estimate
from evalpipe.config.callables import Callee
from evalpipe.config.project import Project
from evalpipe.identity import digest

ENOUGH_CALLS = 5
_TOKENISED_PROMPTS = 300
REPLY_LIMITS = ("max_completion_tokens", "max_output_tokens", "max_tokens", "num_predict")


@dataclass(frozen=True)
class Prompts:
    prefixes: Sequence[PromptPrefix]
    messages: Callable[[int], Messages]
    """It builds the messages at an index, so that they need not all be held at once."""
    reply_tokens: Callable[[], float]
    """It guesses a reply's length, for a model that has not been called yet."""
    tools: Callable[[int], str] = lambda _: ""
    """It gives the definitions of the tools at an index, as JSON."""
    schema: str = ""


def kind_of_call(route: Route, config: Callee, system_id: str | None) -> tuple[str, str]:
    """Return the keys under which token counts are recorded: one for the model and its settings, one for the system."""
    return digest(route.identity, config.decoding, system_id is None), system_id or ""


def forecast(
    project: Project, config: Callee, where: str, prompts: Prompts, system_id: str | None = None, *, batch: bool = False
) -> Estimate:
    """Estimate what these prompts will cost. `system_id` is None for a judge."""
    route, count = route_to(config, where), len(prompts.prefixes)
    rates = Rates(config.price, route.provider, route.name, batch=batch)
    service_tier = config.decoding.get("service_tier")
    warn_if_deprecated(config, where)
    if rates.cost(NO_TOKENS, service_tier) is None:
        return Estimate(count, None)
    with open_journal(project) as journal:
        history = journal.recent_tokens(*kind_of_call(route, config, system_id), at_least=ENOUGH_CALLS)
    sizes = [size_of_messages(prompts.messages(index)) + size_of(prompts.tools(index)) for index in range(count)]
    if history:
        per_size, reply = history.tokens.prompt / history.size, history.tokens.completion / history.calls
    else:
        per_size, reply = _guess(config, prompts, sizes)
    cached = [(0.0, 0.0)] * count
    if not batch:
        cached = list(_cached(route, prompts.prefixes, sizes, per_size, history, is_judge=system_id is None))
    costs = tuple(
        rates.cost(Usage(round(size * per_size), round(reply), round(read), round(written)), service_tier) or 0.0
        for size, (read, written) in zip(sizes, cached, strict=True)
    )
    return Estimate(count, sum(costs), costs, guessed=0 if history or not sum(costs) else count)


def _guess(config: Callee, prompts: Prompts, sizes: Sequence[float]) -> tuple[float, float]:
    """Return the tokens for each unit of a prompt's size, and the tokens in a reply."""
    indexes = range(0, len(sizes), len(sizes) // _TOKENISED_PROMPTS + 1)
    tokens = sum(tokens_in_messages(prompts.messages(index)) for index in indexes)
    tokens += sum(map(cache(tokens_in), (prompts.tools(index) + prompts.schema for index in indexes)))
    limit = next((config.decoding[name] for name in REPLY_LIMITS if name in config.decoding), None)
    reply = prompts.reply_tokens()
    return tokens / sum(sizes[index] for index in indexes), min(reply, limit) if isinstance(limit, int) else reply


def _cached(
    route: Route,
    prefixes: Sequence[PromptPrefix],
    sizes: list[float],
    per_size: float,
    history: TokenCounts | None,
    *,
    is_judge: bool,
) -> Iterator[tuple[float, float]]:
    """Yield the tokens that each call would read from the provider's cache, and write to it."""
    if history and not is_judge:
        seen = history.tokens
        yield from ((size * seen.cache_read / history.size, size * seen.cache_written / history.size) for size in sizes)
        return
    cache = PromptCache(route, prefixes)
    # A system's prompt is sent as it is, and a provider that wants marks keeps nothing of it.
    keeps = is_judge if cache.mark else listing_of(route.provider, route.name).get("supports_prompt_caching", False)
    hit_rate = min(history.tokens.cache_read / (history.warm * per_size), 1) if history and history.warm else keeps
    stored: set[PromptPrefix] = set()
    for prefix in prefixes:
        shared = {key: size * per_size for key, size in cache.shared(prefix).items()}
        shared = {key: tokens for key, tokens in shared.items() if tokens >= cache.least_tokens}
        read = hit_rate * max((tokens for key, tokens in shared.items() if key in stored), default=0)
        stored.update(shared)
        yield read, max(shared.values(), default=0) - read if cache.mark and is_judge and hit_rate else 0
