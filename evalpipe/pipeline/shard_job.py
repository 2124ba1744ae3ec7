"""The job that judges one shard of a backfill on a worker. `evalpipe backfill` launches one for each worker."""

from typing import Any

import dagster as dg
from pydantic import Field

from evalpipe.identity import digest
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.partitions import judge_key
from evalpipe.pipeline.services import same_project
from evalpipe.releases.run import backfill_shards
from evalpipe.releases.run.backfill import Backfill, judge_named, opened_pairs
from evalpipe.store.workspace import Workspace


class Shard(dg.Config):
    judge: str = Field(description="The judge, as name@version.")
    opened: str = Field(description="A digest of the sealed outputs that the command may judge.")
    index: int = Field(description="The shard's number, from 0.")
    count: int = Field(description="The number of shards in the backfill.")

    def as_run_config(self) -> dict[str, Any]:
        return {"ops": {"judge_shard": {"config": self.model_dump()}}}

    @classmethod
    def of(cls, run: dg.DagsterRun) -> "Shard":
        run_config: Any = run.run_config
        return cls(**run_config["ops"]["judge_shard"]["config"])


@dg.op
def judge_shard(context: dg.OpExecutionContext, config: Shard, launch: dg.ResourceParam[Launch]) -> None:
    workspace = launch.workspace
    with launch.step():
        judge = judge_named(workspace, config.judge.partition("@")[0])
        if judge_key(judge) != config.judge:
            raise same_project.out_of_date(f"the judge {judge.name}")
        if opened_digest(workspace) != config.opened:
            raise same_project.out_of_date("access to the sealed store")
        backfill_shards.run(Backfill(workspace, judge), config.index, config.count, launch.call_usage)
    context.add_output_metadata({"calls": launch.call_usage.judge, "reused": launch.call_usage.reused})


@dg.job(description="Judge one worker's shard of `evalpipe backfill`, which launches this job.")
def backfill_shard() -> None:
    judge_shard()


def opened_digest(workspace: Workspace) -> str:
    return digest(sorted(opened_pairs(workspace)))
