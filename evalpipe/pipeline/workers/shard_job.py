"""One worker's share of a backfill or an ingest. Commands launch these; `spreading` is the other side."""

import dagster as dg

from evalpipe.identity import digest
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.partitions import judge_key
from evalpipe.pipeline.workers import remote_runs
from evalpipe.releases.run import backfill_shares
from evalpipe.releases.run.backfill import Backfill, judge_named, opened_pairs
from evalpipe.store.workspace import Workspace


@dg.op(config_schema={"judge": str, "opened": str, "share": int, "shares": int})
def judge_share(context: dg.OpExecutionContext, launch: dg.ResourceParam[Launch]) -> None:
    order, workspace = context.op_config, launch.workspace
    with launch.step():
        judge = judge_named(workspace, order["judge"].partition("@")[0])
        if judge_key(judge) != order["judge"]:
            raise remote_runs.differs(f"the judge {judge.name}")
        if opened_digest(workspace) != order["opened"]:
            raise remote_runs.differs("access to the sealed store")
        backfill_shares.run(Backfill(workspace, judge), order["share"], order["shares"], launch.call_usage)
    context.add_output_metadata({"calls": launch.call_usage.judge, "reused": launch.call_usage.reused})


@dg.job(description="One worker's share of `evalpipe backfill`, which launches it.")
def backfill_share() -> None:
    judge_share()


def opened_digest(workspace: Workspace) -> str:
    return digest(sorted(opened_pairs(workspace)))
