"""A project's assets and jobs."""

import warnings

import dagster as dg

from evalpipe.pipeline import task_set_assets, trial_assets
from evalpipe.pipeline.launch import Launch

_SCORE = ["systems", "outputs", "check_results", "judges", "scores"]
_JOBS = {
    "ingest": ("Read new logs.", ["traffic"]),
    "freeze": ("Read new logs, and draw the first task set.", ["traffic", "strata", "items"]),
    "score": ("Run, check and judge one system.", _SCORE),
    "gate": ("Compare a candidate with the baseline, on the open items.", [*_SCORE, "decisions"]),
    "release": (
        "The gate with the seal opened, for the tag evalpipe/release.",
        ["sealed_openings", *_SCORE, "decisions"],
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
            trial_assets.run_checks(launch.project),
            trial_assets.run_judge,
            trial_assets.decide,
        ],
        jobs=[dg.define_asset_job(name, assets, description=about) for name, (about, assets) in _JOBS.items()],
        resources={"launch": dg.ResourceDefinition.hardcoded_resource(launch), "io_manager": dg.mem_io_manager},
        # Steps spend their time waiting for calls, and a process for each would cost seconds.
        executor=dg.in_process_executor,
    )
