"""Warns of a model that its provider is about to retire, by the dates in LiteLLM's bundled model file."""

import sys
from datetime import UTC, date, datetime, timedelta
from functools import cache

from evalpipe.calls.prices import listing, listing_of
from evalpipe.config.base import expand
from evalpipe.config.callables import Callee

_NOTICE = timedelta(days=180)


def deprecation_notice(model: str, today: date | None = None) -> str | None:
    """Say when the model is retired, if that day has passed or is near."""
    provider, slash, name = model.partition("/")
    listed = listing_of(provider, name) if slash else listing(model)
    try:
        last_day = date.fromisoformat(listed.get("deprecation_date") or "")
    except ValueError:
        return None
    time_left = last_day - (today or datetime.now(UTC).date())
    if time_left > _NOTICE:
        return None
    return f"{model} {'will be' if time_left.days > 0 else 'was'} retired on {last_day}"


def warn_if_deprecated(callee: Callee, where: str) -> None:
    """Write the notice to standard error, once in a process."""
    if callee.model:
        _warn_once(expand(callee.model, where), where)


@cache
def _warn_once(model: str, where: str) -> None:
    if notice := deprecation_notice(model):
        print(f"warning: {where}: {notice}, by LiteLLM's model file. Move to a current model.", file=sys.stderr)
