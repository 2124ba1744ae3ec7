"""A worker's old copy of a file must not replace what the store has read since."""

import dagster as dg
import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.labels.run import label_files
from evalpipe.pipeline.services.same_project import PROJECT_TAG, project_fingerprint, require_same_project
from evalpipe.tasksets.run import outcomes, task_sets

PREDICTIONS = {"outcome": "refunded", "wait_days": 0, "costs": {"miss": 1, "false_alarm": 1}}


def labels(folder):
    item = task_sets.load(folder.project).items[0].item_id
    return "labels/a.csv", [f"id,rater,tone\n{item},a,{label}\n" for label in ("held", "broken")], label_files.run


def joined_outcomes(folder):
    folder.configure(logs={"path": "logs/*.jsonl", "join": "late.csv"}, rubric={}, predictions=PREDICTIONS)
    return "late.csv", [f"id,refunded\nr1,{refunded}\n" for refunded in (0, 1)], outcomes.run


@pytest.mark.parametrize("kind", [labels, joined_outcomes])
def test_a_run_is_refused_on_a_file_that_has_since_been_corrected(frozen, kind):
    name, (first, corrected), read = kind(frozen)
    run = dg.DagsterRun("shadow", tags={PROJECT_TAG: project_fingerprint(frozen.project)})
    for content in (first, corrected):
        frozen.write(name, content)
        require_same_project(frozen.project, run)
        read(frozen.project)
    frozen.write(name, first)
    with pytest.raises(EvalpipeError, match="Bring its checkout"):
        require_same_project(frozen.project, run)
    read(frozen.project)
    require_same_project(frozen.project, run)
