"""A run that a command has sent to a worker: what the worker checks before it, and what it sends back after it."""

import socket
import uuid
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, cast

import dagster as dg
import orjson

from evalpipe.calls.team_redis import redis_of
from evalpipe.calls.usage import CallUsage
from evalpipe.config.project import CONFIG_FILE
from evalpipe.config.services import ALONE, SWITCH, Services
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.labels.run import label_files
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.run import outcomes

if TYPE_CHECKING:
    from evalpipe.pipeline.workers.launcher import WorkerLauncher

PROJECT_TAG = ".dagster/evalpipe_project"
RESULT_TAG = ".dagster/evalpipe_result"
KEPT_FOR_S = 3600
"""How long Redis keeps what a worker has sent back, should the command be gone."""
_COUNTS = ("system", "judge", "reused", "cost_usd", "unknown_cost")


@dataclass(frozen=True)
class Receipt:
    number: int
    """Of its errand, among those that were sent together."""
    run_id: str
    result: Any
    call_usage: dict[str, Any]

    def add_to(self, call_usage: CallUsage) -> None:
        for name in _COUNTS:
            setattr(call_usage, name, getattr(call_usage, name) + self.call_usage[name])
        call_usage.missing.update(self.call_usage["missing"])
        if call_usage.limit and (limit := self.call_usage["limit"]):
            call_usage.limit.spent_usd += limit["spent_usd"]
            call_usage.limit.uncounted += limit["uncounted"]


def with_workers(workspace: Workspace) -> Services | None:
    return workspace.services if workspace.services and workspace.services.redis else None


def services_of(workspace: Workspace) -> Services:
    if services := with_workers(workspace):
        return services
    raise EvalpipeError(f"Workers need services.postgres and services.redis in {CONFIG_FILE}, and no {SWITCH}=off.")


def launcher_of(instance: dg.DagsterInstance) -> "WorkerLauncher":
    return cast("WorkerLauncher", instance.run_launcher)


def project_mark(workspace: Workspace) -> str:
    """The value of PROJECT_TAG."""
    return f"{_store_id(workspace)} {_settings_digest(workspace)}"


def require_same_project(workspace: Workspace, run: dg.DagsterRun) -> None:
    """As that of whoever has sent this run to a worker, if anyone has."""
    if PROJECT_TAG not in run.tags:
        return
    store_id, settings = run.tags[PROJECT_TAG].split()
    if settings != _settings_digest(workspace):
        raise differs(CONFIG_FILE)
    if store_id != workspace.store.setting("id", str):
        raise EvalpipeError(
            f"The worker on {socket.gethostname()} has a store of its own. Set store in {CONFIG_FILE} to a bucket, or "
            "to a folder that every machine has mounted."
        )
    # A file that a person puts back is read again. A worker's old copy must not pass for that.
    if old := label_files.superseded(workspace):
        raise differs(old[0])
    if outcomes.superseded(workspace):
        raise differs("the files of logs.join")


def differs(what: str) -> EvalpipeError:
    return EvalpipeError(
        f"The worker on {socket.gethostname()} does not have {what} as the rest of the team does. Bring its checkout "
        f"and its variables up to date. {ALONE}"
    )


def send_back(workspace: Workspace, run_id: str, result: Any, call_usage: CallUsage) -> None:
    counts = {name: getattr(call_usage, name) for name in _COUNTS}
    spent = counts | {"missing": call_usage.missing, "limit": call_usage.limit and asdict(call_usage.limit)}
    with redis_of(services_of(workspace)) as redis:
        redis.set(f"evalpipe:receipt:{run_id}", orjson.dumps([result, spent], default=str), ex=KEPT_FOR_S)


def receipt_of(workspace: Workspace, number: int, run_id: str) -> Receipt:
    with redis_of(services_of(workspace)) as redis:
        sent = redis.get(f"evalpipe:receipt:{run_id}")
    if not isinstance(sent, bytes):
        raise lost()
    return Receipt(number, run_id, *orjson.loads(sent))


def lost() -> EvalpipeError:
    return EvalpipeError("Redis no longer has what a worker sent back. What was stored is kept: run this again.")


def _store_id(workspace: Workspace) -> str:
    """A store is known by an id in it, as its path may differ from machine to machine."""
    workspace.store.settle("id", uuid.uuid4().hex)
    return str(workspace.store.setting("id", str))


def _settings_digest(workspace: Workspace) -> str:
    return digest(workspace.config.model_dump_json(exclude={"services", "store", "sealed_store"}))
