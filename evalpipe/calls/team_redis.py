"""The team's Redis. Whatever goes wrong with it is an EvalpipeError that holds no password."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from evalpipe.config.services import NEEDS_THE_EXTRA, Services
from evalpipe.errors import EvalpipeError

if TYPE_CHECKING:
    from redis import Redis

_TIMEOUT_S = 20


@contextmanager
def redis_of(services: Services) -> Iterator["Redis"]:
    """Yield the process's one client. This is cheap enough to enter for every command that is sent."""
    try:
        from redis import RedisError
    except ImportError:
        raise EvalpipeError(NEEDS_THE_EXTRA) from None
    try:
        yield _client(services.url("redis"))
    except RedisError as error:
        raise services.unusable("redis", error) from None


@cache
def _client(url: str) -> "Redis":
    from redis import Redis
    from redis.backoff import ExponentialBackoff
    from redis.retry import Retry

    retry = Retry(ExponentialBackoff(cap=1, base=0.1), retries=4)
    client: Redis = Redis.from_url(url, socket_timeout=_TIMEOUT_S, socket_connect_timeout=_TIMEOUT_S / 4, retry=retry)
    return client
