"""One worker's share of a backfill or an ingest. Commands launch these; `spreading` is the other side."""

from dataclasses import asdict
from pathlib import Path

import dagster as dg

from evalpipe.calls.team_redis import redis_of
from evalpipe.identity import digest
from evalpipe.pipeline import errands
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.partitions import judge_key
from evalpipe.privacy.key import key_digest
from evalpipe.releases.run import backfill_shares
from evalpipe.releases.run.backfill import Backfill, judge_named, opened_pairs
from evalpipe.store.engine import connect
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.files import content_digest, file_shown_as, file_state
from evalpipe.traffic.ids import logs_key
from evalpipe.traffic.joining import Join
from evalpipe.traffic.run import ingest_shares
from evalpipe.traffic.staging import stage_logs


@dg.op(config_schema={"judge": str, "opened": str, "share": int, "shares": int})
def judge_share(context: dg.OpExecutionContext, launch: dg.ResourceParam[Launch]) -> None:
    order, workspace = context.op_config, launch.workspace
    with launch.step():
        judge = judge_named(workspace, order["judge"].partition("@")[0])
        if judge_key(judge) != order["judge"]:
            raise errands.differs(f"the judge {judge.name}")
        if opened_digest(workspace) != order["opened"]:
            raise errands.differs("access to the sealed store")
        backfill_shares.run(Backfill(workspace, judge), order["share"], order["shares"], launch.call_usage)
    context.add_output_metadata({"calls": launch.call_usage.judge, "reused": launch.call_usage.reused})


@dg.op(config_schema={"sizes": {str: int}, "key": str, "join": str, "ingest": str})
def parse_share(context: dg.OpExecutionContext, launch: dg.ResourceParam[Launch]) -> None:
    order, workspace = context.op_config, launch.workspace
    with launch.step(), connect() as connection, redis_of(errands.services_of(workspace)) as redis:
        if key_digest(key := logs_key(workspace)) != order["key"]:
            raise errands.differs("the key (EVALPIPE_KEY)")
        if join_digest(workspace) != order["join"]:
            raise errands.differs("the files of logs.join")
        files = [_log(workspace, name, size) for name, size in sorted(order["sizes"].items())]
        gaps, count = stage_logs(connection, workspace, files, key, check_columns=False), 0
        for count, parcel in enumerate(ingest_shares.parcels(connection, key), 1):
            redis.set(parcel_name(context.run.run_id, count), parcel, ex=errands.KEPT_FOR_S)
        launch.results["parsed"] = {"gaps": asdict(gaps), "parcels": count}


@dg.job(description="One worker's share of `evalpipe backfill`, which launches it.")
def backfill_share() -> None:
    judge_share()


@dg.job(description="One worker's share of the new logs, parsed for the command that launched it.")
def ingest_share() -> None:
    parse_share()


def opened_digest(workspace: Workspace) -> str:
    return digest(sorted(opened_pairs(workspace)))


def join_digest(workspace: Workspace) -> str:
    join = Join.of(workspace)
    return digest([content_digest(workspace, path) for path in join.files] if join else None)


def parcel_name(run_id: str, number: int) -> str:
    return f"evalpipe:parcel:{run_id}:{number}"


def _log(workspace: Workspace, name: str, size: int) -> Path:
    """It may have grown since the command looked, as it may on one machine."""
    path = file_shown_as(workspace, name)
    if path is None or file_state(workspace, path)[1] < size:
        raise errands.differs(f"the log {name}")
    return path
