"""What a worker sends back, through Redis, to the command that is waiting for its run."""

from dataclasses import dataclass
from typing import Any

import orjson

from evalpipe.calls.team_redis import redis_of
from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError
from evalpipe.pipeline.services.run_queue import require_services
from evalpipe.results import as_json
from evalpipe.store.workspace import Workspace

RESULT_TAG = ".dagster/evalpipe_result"
"""A run with this tag sends back its call usage, and the result of the asset that the tag names."""
_KEPT_FOR_S = 3600


@dataclass(frozen=True)
class _RunResult:
    value: Any
    system: int
    judge: int
    reused: int
    cost_usd: float
    unknown_cost: int
    missing: dict[str, int]
    spent_of_limit_usd: float
    uncounted_by_limit: int


def send_back(workspace: Workspace, run_id: str, value: object, usage: CallUsage) -> None:
    spent_usd, uncounted = (usage.limit.spent_usd, usage.limit.uncounted) if usage.limit else (0.0, 0)
    counts = (usage.system, usage.judge, usage.reused, usage.cost_usd, usage.unknown_cost, dict(usage.missing))
    result = _RunResult(as_json(value), *counts, spent_usd, uncounted)
    with redis_of(require_services(workspace)) as redis:
        redis.set(_key(run_id), orjson.dumps(result, default=str), ex=_KEPT_FOR_S)


def receive(workspace: Workspace, run_id: str, usage: CallUsage) -> Any:
    """Add a finished run's calls to `usage`, and return its result as JSON."""
    with redis_of(require_services(workspace)) as redis:
        sent = redis.get(_key(run_id))
    if not isinstance(sent, bytes):
        raise EvalpipeError("Redis no longer has what a worker sent back. What was stored is kept: run this again.")
    result = _RunResult(**orjson.loads(sent))
    usage.system += result.system
    usage.judge += result.judge
    usage.reused += result.reused
    usage.cost_usd += result.cost_usd
    usage.unknown_cost += result.unknown_cost
    usage.missing.update(result.missing)
    if usage.limit:
        usage.limit.spent_usd += result.spent_of_limit_usd
        usage.limit.uncounted += result.uncounted_by_limit
    return result.value


def _key(run_id: str) -> str:
    return f"evalpipe:result:{run_id}"
