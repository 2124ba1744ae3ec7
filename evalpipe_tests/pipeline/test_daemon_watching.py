import pytest

from evalpipe_tests import drafter
from evalpipe_tests.served_ui import ServedUi, eventually

RESULTS = "assetChecksOrError { ... on AssetChecks { checks { executionForLatestMaterialization { status } } } }"


@pytest.mark.outside
def test_the_daemon_monitors_on_its_schedule_and_shadows_as_logs_arrive(frozen):
    frozen.json("gate", "good")
    frozen.configure(
        monitor={"cron": "* * * * *", "gateway_counts": "gateway.csv"}, shadow={"size": 90, "sensor": True}
    )
    frozen.write("gateway.csv", "date,requests\n2025-03-01,900\n")
    with ServedUi(frozen) as ui:
        frozen.write("later", drafter.requests(500, 1000, timestamp="2025-03-01T00:10:00Z")).rename(
            frozen.root / "logs/later.jsonl"
        )
        eventually(ui.answers)
        [verdict] = eventually(lambda: frozen.sql("select candidate, verdict from shadow_decisions"))
        assert verdict == {"candidate": "good", "verdict": "promote"}

        def checked():
            [check] = ui.asset("monitor_runs", RESULTS)["assetChecksOrError"]["checks"]
            return (check["executionForLatestMaterialization"] or {}).get("status") == "FAILED"

        eventually(checked)
        assert frozen.sql("select distinct result ->> '$.alarms[0].kind' as kind from monitor_runs") == [
            {"kind": "missing_logs"}
        ]
        assert ui.stop() == 0
        assert "Traceback" not in ui.log.read_text()
