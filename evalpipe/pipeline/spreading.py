"""What a command gives to the workers: a share each of a backfill or an ingest, or a whole shadow run to one."""

import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from evalpipe.calls.team_redis import redis_of
from evalpipe.calls.usage import CallUsage
from evalpipe.judging.judge import Judge
from evalpipe.pipeline import errands, share_jobs
from evalpipe.pipeline.dispatch import Errand, workers_of
from evalpipe.pipeline.partitions import grid_key, judge_key, register
from evalpipe.pipeline.shadow_assets import MAX_COST_TAG, MEANT_TAG, meaning
from evalpipe.privacy.key import key_digest
from evalpipe.shadow.run.shadow import ShadowRun
from evalpipe.store.engine import Connection
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import Trial
from evalpipe.traffic.log_rows import Gaps
from evalpipe.traffic.overlaps import define_logged_requests
from evalpipe.traffic.run import ingest_shares
from evalpipe.traffic.staging import stage_logs


def backfill(trials: Sequence[Trial], judge: Judge, call_usage: CallUsage) -> None:
    with workers_of(workspace := trials[0].workspace) as workers:
        for trial in trials:
            register(workers.instance, grid_key(trial, judge))
        # Shares that a killed command has left at work are waited for, so the rest must be cut as they were.
        left: list[Any] = [run.run_config for run in workers.at_work("backfill_share")]
        orders = (config["ops"]["judge_share"]["config"] for config in left)
        count = next((one["shares"] for one in orders if one["judge"] == judge_key(judge)), workers.count)
        order = {"judge": judge_key(judge), "opened": share_jobs.opened_digest(workspace), "shares": count}
        shares = [
            Errand("backfill_share", config=_of_op("judge_share", order | {"share": share})) for share in range(count)
        ]
        for receipt in workers.do("Waiting for the workers' judgments", shares):
            receipt.add_to(call_usage)


def shadow(watch: ShadowRun, tags: Mapping[str, str], call_usage: CallUsage) -> dict[str, Any]:
    limit = {MAX_COST_TAG: str(call_usage.limit.usd)} if call_usage.limit else {}
    # Another attempt would not know what the last one spent, and would have the whole limit again.
    errand = Errand("shadow", "shadow_decisions", tags={**tags, **limit, MEANT_TAG: meaning(watch)}, attempts=1)
    with workers_of(watch.workspace) as workers:
        [receipt] = workers.do("Waiting for a worker's shadow run", [errand])
    receipt.add_to(call_usage)
    answer: dict[str, Any] = receipt.result
    return answer


def stage(
    connection: Connection, workspace: Workspace, files: Sequence[Path], key: bytes, *, check_columns: bool
) -> Gaps:
    """As `stage_logs`."""
    if not ingest_shares.can_be_shared(workspace, files):
        return stage_logs(connection, workspace, files, key, check_columns=check_columns)
    stage_logs(connection, workspace, [], key, check_columns=False)
    # A parcel is deleted as it is read, so no other command may take these runs for its own.
    order = {"key": key_digest(key), "join": share_jobs.join_digest(workspace), "ingest": uuid.uuid4().hex}
    with workers_of(workspace) as workers, redis_of(errands.services_of(workspace)) as redis:
        shares = [
            Errand("ingest_share", "parsed", _of_op("parse_share", order | {"sizes": sizes}))
            for sizes in ingest_shares.shares_of(workspace, files, workers.count)
        ]
        gaps = {}
        for receipt in workers.do("Waiting for the workers to read the logs", shares):
            for number in range(1, receipt.result["parcels"] + 1):
                if not isinstance(parcel := redis.getdel(share_jobs.parcel_name(receipt.run_id, number)), bytes):
                    raise errands.lost()
                ingest_shares.unpack(connection, key, parcel)
            gaps[receipt.number] = Gaps(**receipt.result["gaps"])
    define_logged_requests(connection, workspace)
    return ingest_shares.together((gaps[number] for number in sorted(gaps)), check_columns=check_columns)


def _of_op(name: str, config: Mapping[str, Any]) -> dict[str, Any]:
    return {"ops": {name: {"config": config}}}
