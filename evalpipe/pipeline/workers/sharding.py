"""What a command gives to the workers: a shard each of a backfill, or a whole shadow run to one.

Dagster's own backfill cuts by partition, which is by trial. Trials have outputs in common, so two workers would each
pay to judge them, and a backfill of one trial would not be spread at all. A shard is cut by judgment instead.
"""

from collections.abc import Sequence

from evalpipe.calls.usage import CallUsage
from evalpipe.judging.judge import Judge
from evalpipe.pipeline.partitions import grid_key, judge_key, register
from evalpipe.pipeline.shadow_assets import MEANT_TAG, ShadowOptions, meaning
from evalpipe.pipeline.shard_job import Shard, backfill_shard, opened_digest
from evalpipe.pipeline.workers.dispatch import RemoteRun, workers_of
from evalpipe.results import from_json
from evalpipe.shadow.result import ShadowResult
from evalpipe.shadow.run.shadow import ShadowRun
from evalpipe.systems.run.trials import Trial


def backfill(trials: Sequence[Trial], judge: Judge, call_usage: CallUsage) -> None:
    with workers_of(workspace := trials[0].workspace) as workers:
        for trial in trials:
            register(workers.instance, grid_key(trial, judge))
        key, opened = judge_key(judge), opened_digest(workspace)
        # Shards that a killed command has left under way are waited for, so the rest must be cut as they were.
        earlier = map(Shard.of, workers.under_way(backfill_shard.name))
        count = next((shard.count for shard in earlier if shard.judge == key), workers.count)
        shards = [Shard(judge=key, opened=opened, index=index, count=count) for index in range(count)]
        requests = [RemoteRun(backfill_shard.name, shard.as_run_config()) for shard in shards]
        workers.run("Waiting for the workers' judgments", requests, call_usage)


def shadow(watch: ShadowRun, options: ShadowOptions, call_usage: CallUsage) -> ShadowResult:
    # Another attempt would not know what the last one spent, and would have the whole limit again.
    request = RemoteRun(
        "shadow", options.as_run_config(), "shadow_decisions", tags={MEANT_TAG: meaning(watch)}, attempts=1
    )
    with workers_of(watch.workspace) as workers:
        [result] = workers.run("Waiting for a worker's shadow run", [request], call_usage)
    return from_json(ShadowResult, result)
