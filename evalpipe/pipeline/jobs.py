"""The assets, and the jobs that commands and the UI launch on them."""

import warnings

import dagster as dg

from evalpipe.pipeline import (
    backfill_assets,
    comparison_assets,
    label_assets,
    monitor_assets,
    shadow_assets,
    task_set_assets,
    trial_assets,
)
from evalpipe.pipeline.grid_runs import grid_run
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.services.run_queue import has_workers
from evalpipe.pipeline.shard_job import backfill_shard

_TASK_SET = ["strata", "items", "reserve_items"]
_SCORE = ["systems", "outputs", "check_results", "judges", "scores"]
_QUALIFY = ["labels", "agreement", "qualifications"]
_GATE = [*_SCORE, *_QUALIFY, "baseline_outputs", "reserve_scores", "decisions"]
_JOBS = {
    "ingest": ("Read new logs.", ["traffic"]),
    "freeze": ("Read new logs, and draw the first task set.", ["traffic", *_TASK_SET]),
    "rotate": ("Read new logs, and draw the version that follows the partition's.", ["traffic", *_TASK_SET]),
    "add_adversarial": ("Add the items of a file to the task set, as a new version.", _TASK_SET),
    "check": ("Run and check one system, with no judge.", ["systems", "outputs", "check_results"]),
    "score": ("Run, check and judge one system.", _SCORE),
    "export_sheets": ("Write blind sheets for people to label.", ["label_sheets"]),
    "measure_agreement": ("Read people's labels, and measure their agreement.", ["labels", "agreement"]),
    "qualify": ("Measure a judge against people's labels.", _QUALIFY),
    "compare": ("Judge two systems side by side, in both orders.", ["systems", "outputs", "pairwise_verdicts"]),
    "backfill": ("Judge stored outputs. No system is called.", ["judges", "scores"]),
    "compare_verdicts": ("Find the past verdicts that a judge would change.", ["changed_verdicts"]),
    "monitor": (
        "Read new logs, and look at what is being served.",
        ["traffic", "request_metrics", "online_metrics", "drift", "release_changes", "goodhart", "monitor_runs"],
    ),
    "gate": ("Compare a candidate with the baseline, on the open items.", _GATE),
    "shadow": ("Try a candidate on the requests that came after the freeze.", shadow_assets.ASSETS),
    "release": ("Gate a release, with the seal opened.", ["sealed_openings", *_GATE]),
}


def asset_jobs(launch: Launch) -> dg.Definitions:
    # Dagster warns that checks on partitions are a preview.
    warnings.filterwarnings("ignore", category=dg.PreviewWarning)
    jobs = [
        dg.define_asset_job(name, dg.AssetSelection.assets(*assets), description=description)
        for name, (description, assets) in _JOBS.items()
    ]
    return dg.Definitions(
        assets=[
            task_set_assets.traffic,
            task_set_assets.task_set,
            trial_assets.sealed_openings,
            trial_assets.run_system,
            trial_assets.run_checks(launch.workspace),
            trial_assets.baseline_outputs,
            trial_assets.run_judge,
            label_assets.export_sheets,
            label_assets.read_labels,
            label_assets.measure_agreement,
            label_assets.qualify,
            trial_assets.reserve_scores,
            trial_assets.make_decisions(),
            shadow_assets.shadow_looks,
            shadow_assets.shadow_decisions,
            backfill_assets.changed_verdicts,
            comparison_assets.pairwise_verdicts,
            monitor_assets.measure_requests,
            monitor_assets.monitor_runs,
        ],
        jobs=[*jobs, *([backfill_shard] if has_workers(launch.workspace) else [])],
        resources={
            "launch": launch.as_resource(),
            "gate": grid_run,
            "shadow": shadow_assets.ShadowOptions.configure_at_launch(),
            "io_manager": dg.mem_io_manager,
        },
        # Steps spend their time waiting for calls, and a process for each would cost seconds.
        executor=dg.in_process_executor,
    )
