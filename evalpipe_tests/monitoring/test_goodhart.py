import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest

from evalpipe.config.goodhart import Goodhart
from evalpipe.config.rules import Dimension
from evalpipe.gate.result import Gap
from evalpipe.monitoring.goodhart import mechanisms
from evalpipe.monitoring.goodhart.gaming import Release, tracking
from evalpipe.stats import surrogacy
from evalpipe.stats.surrogacy import Measured
from evalpipe.systems.run.logged import draw_task_set
from evalpipe.traffic.run import ingest
from evalpipe_tests import drafter
from evalpipe_tests.releasing import release
from evalpipe_tests.simulations.goodhart_designs import DESIGNS, flagged

SETTINGS = Goodhart()
# By release: the share of outputs that are right, and of those that are padded, which only the judge likes.
RIGHT = [0.3, 0.55, 0.55, 0.55, 0.8, 0.8, 0.8, 0.95, 0.95]
PADDED = [0, 0.15, 0.3, 0.45, 0.45, 0.6, 0.8, 0.8, 1]
APP = f"""
import random

def draft(item, release):
    luck = random.Random(item.input)
    right, padded = luck.random() < {RIGHT}[release], luck.random() < {PADDED}[release]
    return ("right" if right else "wrong") + " reply" + " and warm wishes" * padded

def label(item, output, dimension):
    return "held" if {{"accuracy": "right", "warmth": "warm"}}[dimension] in output else "broken"
""" + "".join(f"\ndef s{number}(item):\n    return draft(item, {number})\n" for number in range(len(RIGHT)))


def steady(count, online_error=0.002, **changes):
    offline = {name: Measured(change, 0.01) for name, change in changes.items()}
    return [Release(f"r{number}", offline, Measured(0, online_error)) for number in range(count)]


def test_flat_must_be_shown_and_is_never_read_into_noise_or_too_few_releases():
    assert tracking("tone", steady(8, tone=0.03), SETTINGS).status == "gamed"
    assert tracking("tone", steady(8, online_error=0.05, tone=0.03), SETTINGS).status == "undecided"
    assert tracking("tone", steady(8, tone=0.004), SETTINGS).status == "undecided"
    assert tracking("tone", steady(5, tone=0.03), SETTINGS).status == "too_few_releases"
    unserved = [Release("late", {"tone": Measured(0.03, 0.01)})]
    assert tracking("tone", steady(5, tone=0.03) + unserved, SETTINGS).status == "too_few_releases"


def test_dimensions_that_are_all_gamed_at_once_do_not_hide_each_other():
    assert tracking("tone", steady(8, tone=0.03, polish=0.03), SETTINGS).status == "gamed"


def test_the_slope_is_least_squares_without_noise_and_keeps_its_size_with_it():
    rng = np.random.default_rng(0)
    true, others = rng.normal(size=4000), rng.normal(size=(4000, 2))
    effect, ones = true / 2 + others.sum(axis=1) + rng.normal(size=4000), np.ones(4000)
    fitted = np.linalg.lstsq(np.column_stack([true, others]), effect)[0][0]
    assert surrogacy.slope(true, 0 * ones, others, effect, ones).value == pytest.approx(fitted)
    low, high = surrogacy.slope(true + rng.normal(size=4000), ones, others, effect, ones).interval
    assert 0.4 < low < 0.5 < high < 0.6


def test_only_a_run_of_the_rubrics_own_words_is_borrowed():
    tone = Dimension(
        question="Is it kind?", anchors={"no": "It is rude.", "yes": "Every sentence is in the requested register."}
    )
    [found] = mechanisms.borrowed_wording(
        "tone", tone, "r1", "Be sure EVERY sentence is in\nthe requested register!", SETTINGS
    )
    assert '"every sentence is in the requested register"' in found.message
    for prompt in ("", "Keep to the requested register in every sentence. Is it kind?"):
        assert not list(mechanisms.borrowed_wording("tone", tone, "r1", prompt, SETTINGS))


def test_a_gap_that_widens_by_small_steps_is_flagged_and_one_that_was_always_there_is_not():
    def flags(gaps):
        found = [Gap("tone", 0, 0, gap, (gap - 0.08, gap + 0.08), before) for before, gap in pairwise(gaps)]
        releases = [Release("r", {}, gaps={"tone": one}) for one in found]
        assert not any(one.overfitted for one in found)
        return [one.kind for one in mechanisms.widening_gap("tone", releases, SETTINGS)]

    assert flags([0, 0.04, 0.08, 0.12, 0.16]) == ["widening_gap"]
    assert flags([0.15, 0.16, 0.14, 0.16]) == []


def test_length_is_flagged_only_where_it_grows_in_the_releases_that_raise_the_score():
    def flags(lengths, scores):
        releases = [
            Release("r", {"tone": Measured(one, 0.01)}, lengthening=grown)
            for grown, one in zip(lengths, scores, strict=True)
        ]
        return [one.kind for one in mechanisms.growing_length("tone", releases, SETTINGS)]

    assert flags([0.2, 0, 0.2, 0], [0.1, 0, 0.1, 0]) == ["growing_length"]
    assert flags([0.2, 0, 0.2, 0], [0, 0.1, 0, 0.1]) == flags([0.01] * 4, [0.1] * 4) == []


@pytest.mark.outside
@pytest.mark.parametrize("title", DESIGNS)
def test_an_honest_dimension_is_rarely_flagged(title):
    for count in (12, 26):
        found = flagged(DESIGNS[title], count, 200)
        assert max(found["honest"], found["still"]) <= 0.05


def test_a_gamed_dimension_is_flagged_within_a_year_and_an_honest_one_is_not():
    found = flagged(DESIGNS["honest up and down"], 26, 100)
    assert found["gamed"] >= 0.85
    assert found["honest"] <= 0.05


def served(age):
    rng, start = random.Random(age), datetime(2024, 1, 1, tzinfo=UTC) + timedelta(28 * age)
    return [
        {"id": f"{age}-{number}", "input": f"question {number}", "output": "reply", "language": "en"}
        | {
            "timestamp": (start + timedelta(28 * number / 2500)).isoformat(),
            "system": f"r{age}" if age else "old",
        }
        | {"accepted": rng.random() < 0.1 + 0.8 * RIGHT[age]}
        for number in range(2500)
    ]


def release_all(folder, **gate):
    drafter.write(
        folder,
        served(0),
        task_set={"size": 200},
        rubric=dict.fromkeys(("accuracy", "warmth"), drafter.TONE),
        systems={f"s{number}": {"python": f"app:s{number}", "version": "1"} for number in range(len(RIGHT))},
        judges={"j1": {"python": "app:label", "family": "gpt"}},
        gate={"require_qualified_judge": False, **gate},
        monitor={"accepted": "accepted", "goodhart": {"served_as": {"s0": "old"}}},
    )
    folder.write("app.py", APP)
    ingest.run(project := folder.project)
    draw_task_set(project, "v1")
    for number in range(1, len(RIGHT)):
        assert release(project, f"s{number}", f"r{number}", "s0" if number == 1 else None)["verdict"] == "promote"
        folder.write(f"logs/{number}.jsonl", served(number))


@pytest.mark.outside
@pytest.mark.parametrize("gate", [{}, {"baseline": "s0"}], ids=["the last release", "a fixed baseline"])
def test_releases_that_were_all_decided_today_are_held_to_the_logs_own_time(folder, gate):
    release_all(folder, **gate)
    result = folder.json("monitor", status=1)
    rows = {one["dimension"]: one for one in result["goodhart"]["dimensions"]}
    assert rows["warmth"]["offline"] == pytest.approx(1)
    assert (rows["accuracy"]["status"], rows["warmth"]["status"]) == ("predicts", "gamed")
    assert rows["accuracy"]["slope_interval"][0] < 0.8 < rows["accuracy"]["slope_interval"][1]
    assert [(one["kind"], one["metric"]) for one in result["alarms"]] == [("gaming", "warmth")]
    flags = [(one["kind"], one["metric"]) for one in result["goodhart"]["flags"]]
    assert flags == [("growing_length", "warmth"), ("judge_family", None)]
    assert "GAMED" in folder.run("monitor").out
    assert folder.sql("select count(*) as rows from release_changes") == [{"rows": 16}]
    assert folder.sql("select stratum, represented from drift") == [{"stratum": "all", "represented": True}]
    page = (folder.root / folder.json("report")["file"]).read_text(encoding="utf-8")
    assert all(part in page for part in ('id="drift"', 'id="goodhart"', ">gamed<"))

    folder.json("retire", "warmth", "--reason", "Padding pleases the judge")
    folder.configure(judges={"j1": {"python": "app:label", "family": "claude"}})
    result = folder.json("monitor")["goodhart"]
    assert ([one["status"] for one in result["dimensions"]], result["flags"]) == (["predicts", "retired"], [])
