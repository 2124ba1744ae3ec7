"""All that the UI and the daemon load: the assets and their jobs, and what launches them."""

import dagster as dg

from evalpipe.pipeline.jobs import asset_jobs
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.monitor_assets import monitor_schedule
from evalpipe.pipeline.sensors import sensors
from evalpipe.pipeline.tag_job import release_at_tag
from evalpipe.pipeline.task_set_assets import rotation_schedule


def definitions(launch: Launch) -> dg.Definitions:
    workspace = launch.workspace
    automation = dg.Definitions(
        jobs=[release_at_tag],
        sensors=sensors(workspace.root),
        schedules=[rotation_schedule(workspace), monitor_schedule(workspace)],
    )
    return dg.Definitions.merge(asset_jobs(launch), automation)
