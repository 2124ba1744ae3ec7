import random
from collections import Counter

import numpy as np
import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.config.drift import Drift
from evalpipe.gate.run import scoring
from evalpipe.gate.run.gate_requests import ask
from evalpipe.monitoring.drift.coverage import Coverage, coverage_of
from evalpipe.monitoring.drift.periods import Combination
from evalpipe.monitoring.drift.reweighting import reweighted
from evalpipe.monitoring.drift.rule import drifted
from evalpipe.monitoring.results import MeasuredDrift, Shift, StratumDrift
from evalpipe.monitoring.run import drift
from evalpipe.report.drift import blocks
from evalpipe.results import as_json
from evalpipe.stats.mix import Mix
from evalpipe.stats.scores import Scores
from evalpipe.systems.run.logged import draw_task_set
from evalpipe.tasksets.item import Item
from evalpipe.traffic.run import ingest
from evalpipe_tests import drafter
from evalpipe_tests.simulations.drift_designs import DESIGNS, FROZEN_DAY, Design, rates, requests

JUDGE = """
def by_language(item, output, dimension):
    return "broken" if item.language == "de" else "held"
"""


def logged(design, days, **more):
    rows = requests(design, days, random.Random(days[0]))
    return [row | {"timestamp": row["timestamp"].isoformat(), "output": "good"} | more for row in rows]


def freeze(folder, rows):
    drafter.write(folder, rows, judges={"j1": {"python": "app:by_language"}}, privacy={"names": ["contact"]})
    folder.write("app.py", drafter.APP + JUDGE)
    ingest.run(folder.project)
    draw_task_set(folder.project, "v1")


def look(folder, rows=None):
    if rows:
        folder.write("logs/later.jsonl", rows)
        ingest.run(folder.project)
    result, alarms = drift.run(folder.project)
    return as_json(result), {one.kind: one for one in alarms}


@pytest.mark.outside
def test_drift_is_found_named_and_reweighted_with_no_personal_data_and_no_sealed_store(folder):
    rows = logged(Design(sessions_a_day=60), range(FROZEN_DAY - 7, FROZEN_DAY), contact=None)
    freeze(folder, [*rows, rows[0] | {"id": "wrong clock", "timestamp": "2099-01-01T00:00:00Z"}])
    assert look(folder)[0]["status"] == "unknown"
    request = ask(folder.project, "good", None, None, None)
    scoring.judge_trials([request.baseline], request.judge, CallUsage())
    folder.configure(sealed_store="out-of-reach")

    design = Design(sessions_a_day=60, rotating=0.4, japanese=0.08, to_german=0.4)
    rows = logged(design, range(FROZEN_DAY, FROZEN_DAY + 7), contact="Zorvath")
    rows = [row | {"input": row["input"].replace("harvest", "harvest for Zorvath")} for row in rows]
    result, alarms = look(folder, rows)
    assert alarms.keys() == {"unrepresented", "mix_drift", "content_drift"}
    assert (alarms["unrepresented"].group, alarms["mix_drift"].group) == ("language=ja", "language=de")
    assert result["unrepresented"] == pytest.approx(sum(row["language"] == "ja" for row in rows) / len(rows))
    assert "harvest" in result["content"]["risen"]
    assert "zorvath" not in repr([result, alarms]).lower()
    assert result["rotate"]

    [cell], covered = result["scores"]["cells"], [row["language"] for row in rows if row["language"] != "ja"]
    assert cell["today"] == pytest.approx(1 - covered.count("de") / len(covered), abs=1e-3)
    assert cell["frozen"] > cell["today"] + 0.2

    (folder.root / "logs/first.jsonl").unlink()
    result, _ = look(folder)
    assert "open items' words stand in" in result["notes"][0]


def test_a_stratum_whose_inputs_are_within_noise_shows_no_share_as_changed():
    content = Shift(0.06, (0.01, 0.12), 0.02, (), ())
    strata = [StratumDrift("en", True, 1, 1, content=content, shifted=shifted) for shifted in (True, False)]
    [table] = blocks(MeasuredDrift("steady", "v1", "", ("", ""), 9, 0, 0, None, False, strata, None, False, []))
    assert [row[3] for row in table.rows] == ["1% to 12%", "within noise"]


def test_logs_without_times_are_never_called_steady(folder):
    freeze(folder, [row | {"contact": None} for row in drafter.requests(60)])
    result, alarms = look(folder)
    assert (result["status"], alarms) == ("unknown", {})
    assert "logs.fields.timestamp" in result["notes"][0]


def test_a_dimension_whose_strata_have_lost_their_traffic_has_no_score_today():
    items = [Item(f"{name}{number}", "?", stratum=name, weight=0.25) for name in "ab" for number in range(2)]
    scores = {"all": Scores.of([1, 1, 0, 1]), "b only": Scores.of([None, None, 1, 1], [False, False, True, True])}
    then = {"a": 0.5, "b": 0.5}
    assert [(one.frozen, one.today) for one in reweighted(items, scores, then, {"a": 0.7, "b": 0})] == [
        (0.75, 1),
        (1, None),
    ]
    assert [one.today for one in reweighted(items, scores, then, {"a": 0, "b": 0})] == [None, None]


def test_a_pool_stands_only_for_the_values_that_it_was_drawn_from():
    members = [
        Combination(0, ("en",), then=90, now=80, is_lone=False),
        Combination(1, ("fi",), then=8, now=5, is_lone=False),
        Combination(2, ("is",), then=2, now=0, is_lone=True),
        Combination(3, ("ja",), then=0, now=15, is_lone=False),
    ]
    strata = {"language=en": 50, "language=other": 20}
    found = coverage_of(["language"], strata, set(strata), members)
    assert found == Coverage(list(strata), {0: 0, 1: 1, 2: 1, 3: 2}, {"language=ja": 15}, expected=0.02)


def test_at_a_large_volume_a_trivial_difference_is_beyond_noise_and_no_alarm():
    mixes = tuple(Mix(*np.array([counts] * 3)) for counts in ([5e6, 5e6, 0], [5.2e6, 4.78e6, 2e4]))
    found = drifted(Coverage(["a", "b"], {}, Counter(c=20_000), 0), mixes, ([], []), Drift())
    assert [one.moved for one in found.strata] == [True, True, False]
    assert found.alarms == []


@pytest.mark.outside
@pytest.mark.parametrize("title", [title for title in DESIGNS if title.startswith("steady")])
def test_steady_traffic_rarely_raises_an_alarm(title):
    assert rates(DESIGNS[title], 20).get("any", 0) <= 0.05


@pytest.mark.outside
def test_a_weekly_rotation_of_content_is_noticed_within_the_week_and_not_as_a_change_of_mix():
    found = rates(DESIGNS["campaign in 30%, day 7"], 20)
    assert found["content_drift"] >= 0.95
    assert found.get("mix_drift", 0) <= 0.05
