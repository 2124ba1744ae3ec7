import dagster as dg

SETTINGS_WITH_THE_STOCK_LOG = "telemetry: {enabled: false}\n"


def test_the_ui_reads_the_steps_and_checks_of_a_commands_run_whatever_settings_it_had_before(frozen, monkeypatch):
    frozen.write(".evalpipe/dagster/dagster.yaml", SETTINGS_WITH_THE_STOCK_LOG)
    frozen.configure(checks=["no_refusal"])
    frozen.json("check", "good")

    monkeypatch.setenv("DAGSTER_HOME", str(frozen.root / ".evalpipe/dagster"))
    with dg.DagsterInstance.get() as as_the_ui_opens_it:
        [run] = as_the_ui_opens_it.get_runs(dg.RunsFilter(job_name="check"))
        events = [entry.dagster_event for entry in as_the_ui_opens_it.all_logs(run.run_id) if entry.dagster_event]
    assert any(event.is_step_success for event in events)
    checks = [event.event_specific_data for event in events if event.event_type_value == "ASSET_CHECK_EVALUATION"]
    assert ("no_refusal", True) in [(check.check_name, check.passed) for check in checks]
