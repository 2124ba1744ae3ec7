"""What is being served, looked at daily."""

import dagster as dg

from evalpipe.monitoring.run import request_metrics
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.specs import Events, contract_check, filled, reported, table_spec
from evalpipe.store.validation import counting_validated
from evalpipe.store.workspace import Workspace

_GROUP = "monitoring"
_QUIET = dg.AssetCheckSpec(
    "no_alarm", asset="monitor_runs", description="What `evalpipe monitor` ends in status 1 for."
)


@dg.multi_asset(
    specs=[table_spec(request_metrics.TABLE, _GROUP, ["traffic"])],
    check_specs=[contract_check(request_metrics.TABLE)],
    can_subset=True,
)
def measure_requests(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step(), counting_validated(with_suite=launch.is_served) as validated:
        request_metrics.run(launch.workspace)
    yield from reported(context, [filled(launch.workspace, request_metrics.TABLE)], validated)


@dg.multi_asset(
    specs=[
        table_spec("online_metrics", _GROUP, ["traffic", request_metrics.TABLE]),
        table_spec("drift", _GROUP, ["traffic", "strata"]),
        table_spec("release_changes", _GROUP, ["traffic", request_metrics.TABLE, "decisions"]),
        table_spec("goodhart", _GROUP, ["release_changes"]),
        table_spec("monitor_runs", _GROUP, ["online_metrics", "drift", "goodhart"]),
    ],
    check_specs=[_QUIET],
)
def monitor_runs(launch: dg.ResourceParam[Launch]) -> Events:
    from evalpipe.monitoring.run import monitor

    with launch.step():
        result = launch.results["monitor_runs"] = monitor.run(launch.workspace)
    yield filled(launch.workspace, "online_metrics", {"rows": len(result.online.cells)})
    yield filled(launch.workspace, "drift", {"status": result.drift.status})
    yield filled(launch.workspace, "release_changes", {"releases": len(result.goodhart.releases)})
    statuses = {row.dimension: row.status for row in result.goodhart.dimensions}
    yield filled(launch.workspace, "goodhart", {"dimensions": statuses})
    counts = {"alarms": len(result.alarms), "warnings": len(result.warnings)}
    yield filled(launch.workspace, "monitor_runs", counts)
    alarms = "\n\n".join(alarm.message for alarm in result.alarms)
    yield dg.AssetCheckResult(asset_key="monitor_runs", check_name=_QUIET.name, passed=not alarms, description=alarms)


def monitor_schedule(workspace: Workspace) -> dg.ScheduleDefinition:
    @dg.schedule(
        cron_schedule=workspace.config.monitor.cron,
        job_name="monitor",
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def monitoring(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Reads new logs and looks at what is being served, at monitor.cron."""
        if workspace.config.logs is None:
            return dg.SkipReason("The project names no logs.")
        return dg.RunRequest(run_key=context.scheduled_execution_time.isoformat())

    return monitoring
