import re
import shutil

import pytest

from evalpipe_tests import drafter
from evalpipe_tests.repositories import commit
from evalpipe_tests.served_ui import LAUNCH_BACKFILL, REPOSITORY, ServedUi, eventually

RUNS = """query($job: PipelineSelector!) {
    pipelineOrError(params: $job) { ... on Pipeline { runs { status repositoryOrigin { repositoryName } } } } }"""
REPORT = "assetMaterializations { metadataEntries { ... on MarkdownMetadataEntry { mdStr } } }"


@pytest.mark.outside
def test_the_daemon_gates_a_tag_rotates_on_a_tick_and_backfills_a_judge(frozen):
    frozen.json("gate", "bad_in_turkish", status=1)
    shutil.rmtree(frozen.root / ".evalpipe")
    frozen.write("lenient.py", "def label(item, output, dimension):\n    return 'held'\n")
    frozen.write("logs/second.jsonl", drafter.requests(start=400))
    frozen.configure(
        systems={"live": {"python": "app:good", "version": "${GIT_SHA}"}},
        judges={"j1": {"python": "app:label"}, "j2": {"python": "lenient:label"}},
        gate={"require_qualified_judge": False, "judge": "j1"},
        task_set={"size": 100, "strata": ["language"], "rotate_cron": "* * * * *"},
        release={"system": "live"},
    )
    commit(frozen.root, "v0")
    with ServedUi(frozen) as ui:
        eventually(ui.answers)
        assert "already running" in frozen.shell("ui").err

        sha = commit(frozen.root, "v1")
        eventually(lambda: frozen.sql("from release_tags where tag = 'v1'"))
        [decision] = frozen.sql("select tag, verdict, decision from decisions where tag is not null")
        assert (decision["tag"], decision["verdict"]) == ("v1", "promote")
        assert sha in decision["decision"]
        [run] = ui.query(RUNS, job=REPOSITORY | {"pipelineName": "release"})["pipelineOrError"]["runs"]
        assert run["status"] == "SUCCESS"

        eventually(lambda: frozen.sql("from task_sets where set_version = 'v2'"))

        def column():
            keys = ui.asset("scores", "partitionKeys")["partitionKeys"]
            return [key for key in keys if re.fullmatch(r"j2@\w+\|(bad_in_turkish|logged)@\w+@v1", key)]

        wanted = {"assetSelection": [{"path": ["scores"]}], "partitionNames": eventually(column)}
        launched = ui.query(LAUNCH_BACKFILL, wanted=wanted)["launchPartitionBackfill"]
        assert launched == {"__typename": "LaunchBackfillSuccess"}
        [event] = eventually(lambda: ui.asset("changed_verdicts", REPORT)["assetMaterializations"])
        [report] = [entry["mdStr"] for entry in event["metadataEntries"] if entry]
        assert "| bad_in_turkish | logged | v1 | - | block | promote |" in report
        new = frozen.sql(
            "select system, count(*) as n from scores join judges using (judge_version) "
            "where name = 'j2' group by all order by all"
        )
        assert new == [{"system": "bad_in_turkish", "n": 70}, {"system": "logged", "n": 70}]
        assert frozen.sql("select tag from sealed_openings") == [{"tag": "v1"}]

        assert ui.stop() == 0
        assert "Traceback" not in ui.log.read_text()
        assert "DEBUG" not in ui.log.read_text()
