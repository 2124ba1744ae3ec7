"""A project's assets and jobs."""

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
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.sensors import sensors
from evalpipe.pipeline.tag_job import release_at_tag
from evalpipe.pipeline.workers.remote_runs import with_workers
from evalpipe.pipeline.workers.shard_job import backfill_share

_SCORE = ["systems", "outputs", "check_results", "judges", "scores"]
_QUALIFY = ["labels", "agreement", "qualifications"]
_JOBS = {
    "ingest": ("Read new logs.", ["traffic"]),
    "freeze": ("Read new logs, and draw the first task set.", ["traffic", "strata", "items"]),
    "rotate": ("Read new logs, and draw the next version of the task set.", ["traffic", "strata", "items"]),
    "add_adversarial": ("Add the items in the tag evalpipe/adversarial_file as a new version.", ["strata", "items"]),
    "check": ("Run and check one system, with no judge.", ["systems", "outputs", "check_results"]),
    "score": ("Run, check and judge one system.", _SCORE),
    "export_sheets": ("Write blind sheets for people to label.", ["label_sheets"]),
    "measure_agreement": ("Read people's labels, and measure their agreement.", ["labels", "agreement"]),
    "qualify": ("Hold the judge in the tag evalpipe/judge, or the gate's, against people's labels.", _QUALIFY),
    "compare": ("Judge two systems side by side, in both orders.", ["systems", "outputs", "pairwise_verdicts"]),
    "backfill": ("Judge stored outputs. No system is called.", ["judges", "scores"]),
    "compare_verdicts": ("Find the past verdicts that a judge would change.", ["changed_verdicts"]),
    "monitor": (
        "Read new logs, and look at what is being served.",
        ["traffic", "request_metrics", "online_metrics", "drift", "release_changes", "goodhart", "monitor_runs"],
    ),
    "gate": ("Compare a candidate with the baseline, on the open items.", [*_SCORE, *_QUALIFY, "decisions"]),
    "shadow": (
        "Try the candidate in the tag evalpipe/candidate on the requests since the freeze.",
        shadow_assets.ASSETS,
    ),
    "release": (
        "The gate with the seal opened, for the tag evalpipe/release.",
        ["sealed_openings", *_SCORE, *_QUALIFY, "decisions"],
    ),
}


def definitions(launch: Launch) -> dg.Definitions:
    warnings.filterwarnings("ignore", category=dg.PreviewWarning)
    return dg.Definitions(
        assets=[
            task_set_assets.traffic,
            task_set_assets.task_set,
            trial_assets.sealed_openings,
            trial_assets.run_system,
            trial_assets.run_checks(launch.workspace),
            trial_assets.run_judge,
            label_assets.export_sheets,
            label_assets.read_labels,
            label_assets.measure_agreement,
            label_assets.qualify,
            trial_assets.decide,
            shadow_assets.shadow_looks,
            shadow_assets.shadow_decisions,
            backfill_assets.changed_verdicts,
            comparison_assets.pairwise_verdicts,
            monitor_assets.measure_requests,
            monitor_assets.monitor_runs,
        ],
        jobs=[
            *(
                dg.define_asset_job(name, dg.AssetSelection.assets(*assets), description=about)
                for name, (about, assets) in _JOBS.items()
            ),
            release_at_tag,
            *([backfill_share] if with_workers(launch.workspace) else []),
        ],
        sensors=sensors(launch.workspace.root),
        schedules=[
            task_set_assets.rotation_schedule(launch.workspace),
            monitor_assets.monitor_schedule(launch.workspace),
        ],
        resources={"launch": launch.as_resource(), "io_manager": dg.mem_io_manager},
        # Steps spend their time waiting for calls, and a process for each would cost seconds.
        executor=dg.in_process_executor,
    )
