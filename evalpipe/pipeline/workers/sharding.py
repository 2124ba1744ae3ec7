"""What a command gives to the workers: a share each of a backfill, or a whole shadow run to one."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalpipe.calls.usage import CallUsage
from evalpipe.judging.judge import Judge
from evalpipe.pipeline.partitions import grid_key, judge_key, register
from evalpipe.pipeline.shadow_assets import MEANT_TAG, ShadowOptions, meaning
from evalpipe.pipeline.workers import shard_job
from evalpipe.pipeline.workers.dispatch import RemoteRun, workers_of
from evalpipe.results import from_json
from evalpipe.shadow.result import ShadowResult
from evalpipe.shadow.run.shadow import ShadowRun
from evalpipe.systems.run.trials import Trial


def backfill(trials: Sequence[Trial], judge: Judge, call_usage: CallUsage) -> None:
    with workers_of(workspace := trials[0].workspace) as workers:
        for trial in trials:
            register(workers.instance, grid_key(trial, judge))
        # Shares that a killed command has left at work are waited for, so the rest must be cut as they were.
        left: list[Any] = [run.run_config for run in workers.at_work("backfill_share")]
        orders = (config["ops"]["judge_share"]["config"] for config in left)
        count = next((one["shares"] for one in orders if one["judge"] == judge_key(judge)), workers.count)
        order = {"judge": judge_key(judge), "opened": shard_job.opened_digest(workspace), "shares": count}
        shares = [
            RemoteRun("backfill_share", config=_of_op("judge_share", order | {"share": share}))
            for share in range(count)
        ]
        for receipt in workers.do("Waiting for the workers' judgments", shares):
            receipt.add_to(call_usage)


def shadow(watch: ShadowRun, options: ShadowOptions, call_usage: CallUsage) -> ShadowResult:
    # Another attempt would not know what the last one spent, and would have the whole limit again.
    errand = RemoteRun(
        "shadow", "shadow_decisions", config=options.as_run_config(), tags={MEANT_TAG: meaning(watch)}, attempts=1
    )
    with workers_of(watch.workspace) as workers:
        [receipt] = workers.do("Waiting for a worker's shadow run", [errand])
    receipt.add_to(call_usage)
    return from_json(ShadowResult, receipt.result)


def _of_op(name: str, config: Mapping[str, Any]) -> dict[str, Any]:
    return {"ops": {name: {"config": config}}}
