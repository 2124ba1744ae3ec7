import pytest

from evalpipe.judging.run.judges import resolve_judge
from evalpipe.systems.run.trials import baseline_of
from evalpipe.tasksets.run import task_sets
from evalpipe_tests.launching import cell, launch, statuses


def sealed_scores(folder):
    rows = folder.project.sealed_store.read("scores").filter(judge_version=resolve_judge(folder.project, "j2").version)
    return sorted(rows.join(folder.project.store.read("systems"), on="system_id")["name"].value_counts().rows())


def records(folder):
    return [folder.project.store.files(table) for table in ("decisions", "sealed_openings", "outputs")]


@pytest.mark.outside
def test_a_backfill_judges_what_is_stored_and_names_the_verdicts_that_would_change(gated):
    before, resumed = records(gated), cell(gated, "uneven", "j2")
    assert gated.json("backfill", "j2", "--dry-run")["calls"] == {"system": 0, "judge": 340}
    result, state = launch(gated, "__ASSET_JOB", resumed, assets=["scores"])
    assert (result.success, state.call_usage.judge, statuses(gated, "scores", resumed)) == (True, 70, ["FRESH"])

    answer = gated.json("backfill", "j2")
    assert (answer["calls"]["system"], answer["calls"]["judge"], answer["unscored"]) == (0, 270, 0)
    assert [(one["candidate"], one["release"], one["was"], one["would_be"]) for one in answer["verdicts"]] == [
        ("bad_in_turkish", None, "block", "promote"),
        ("good", "r1", "promote", "promote"),
    ]
    assert sealed_scores(gated) == [("good", 30), ("logged", 30)]
    assert records(gated) == before
    assert baseline_of(task_sets.load(gated.project), None).system.name == "good"

    again = gated.run("backfill", "j2").out
    assert again.startswith("j2 would change 1 of 2 past verdicts.")
    assert "Calls: 0 system, 0 judge" in again


def test_a_backfill_with_everything_ticked_calls_no_system_and_decides_nothing(gated):
    before = records(gated)
    result, state = launch(gated, "gate", cell(gated, "also_good", "j2"), {"dagster/backfill": "b"})
    assert not result.success
    assert "A backfill makes no decision" in str(state.error)
    assert (state.call_usage.system, records(gated)) == (0, before)
