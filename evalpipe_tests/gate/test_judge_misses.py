"""A judge that misses failures shrinks every drop, and each bound allows for that."""

from dataclasses import replace

import numpy as np
import pytest

from evalpipe.gate.claim import claim
from evalpipe.gate.evidence import Pairs
from evalpipe.stats.betting import full_length
from evalpipe.stats.misclassification import judge_errors
from evalpipe_tests import drafter, rating
from evalpipe_tests.gate.cases import cell, decision, outcome, stratum

ALLOWED = "The bounds allow for the judge's misses: it may show only"


def unchanged(count, drop_shown, identical=None, **policy):
    pairs = replace(Pairs.of([1] * count, [1] * count), drop_shown=drop_shown, identical=identical)
    return decision(stratum("all", count), pairs={"tone": pairs}, policy=policy)


def test_a_judge_that_shows_half_of_a_drop_doubles_the_bound():
    plain, halved = (cell(unchanged(60, shown), "overall") for shown in (1, 0.5))
    assert (plain.proven, plain.drop_shown, halved.proven, halved.drop_shown) == (True, None, False, 0.5)
    assert halved.bound == pytest.approx(2 * plain.bound)
    assert cell(unchanged(halved.items_to_prove, 0.5), "overall").proven


def test_without_a_proof_auto_states_the_wider_bound_and_a_set_delta_is_inconclusive():
    passed, held = unchanged(60, 0.5), unchanged(60, 0.5, delta=0.075)
    assert (outcome(passed), outcome(held)) == (("promote", []), ("inconclusive", [("within_noise", None)]))
    for message in (claim(passed, passed.cells, "v1", ""), held.reasons[0].message):
        assert f"{ALLOWED} 50% of a drop in tone. More labels" in message


def test_a_full_queue_that_is_too_short_only_for_the_allowance_passes():
    count = full_length(0.075) + 50
    noisy = Pairs.of(np.arange(count) % 2, 1 - np.arange(count) % 2)
    plain, allowed = (
        decision(stratum("all", count), pairs={"tone": replace(noisy, drop_shown=shown)}) for shown in (1, 0.1)
    )
    assert [(found.verdict, cell(found, "overall").proven) for found in (plain, allowed)] == [
        ("promote", True),
        ("promote", False),
    ]


def test_identical_outputs_need_no_allowance_and_one_that_differs_brings_it_back():
    assert cell(unchanged(60, 0.5, np.arange(60) >= 0), "overall").proven
    assert not cell(unchanged(60, 0.5, np.arange(60) > 0), "overall").proven


def test_a_judge_that_may_show_nothing_proves_nothing():
    found = unchanged(500, 0.0)
    assert (cell(found, "overall").bound, cell(found, "overall").proven) == (1, False)
    assert "too few labels to rule out a drop of 1.00" in claim(found, found.cells, "v1", "")


def test_the_share_of_a_drop_is_the_weighted_slope_of_the_judges_scores():
    generator = np.random.default_rng(0)
    truth, weights = generator.integers(4, size=80) / 3, generator.choice([1.0, 4.0], 80)
    judge = np.where(generator.random(80) < 0.3, 1, truth)
    errors = judge_errors(truth, judge, weights, generator)
    assert errors.drop_shown == pytest.approx(np.polyfit(truth, judge, 1, w=np.sqrt(weights))[0], abs=1e-3)
    assert 0 < errors.least_drop_shown < errors.drop_shown


def test_a_judge_that_missed_all_of_nine_failures_is_not_sure_to_miss_every_one():
    """Jeffreys' interval for 9 of 9 starts at 0.762."""
    truth, generator = np.repeat([0.0, 1.0], [9, 9]), np.random.default_rng(0)
    errors = judge_errors(truth, 1 - truth, np.ones(18), generator)
    assert [*errors.missed.interval, *errors.failed.interval] == pytest.approx([0.762, 1] * 2, abs=0.02)
    assert errors.least_drop_shown == 0


LENIENT = """
def lenient(item, output, dimension):
    number = int(item.input.split()[-1])
    return "held" if output.startswith("good") or number % 10 == 0 else "broken"
"""


@pytest.mark.outside
def test_every_command_allows_for_the_misses_that_qualify_measured_on_a_sheet(folder):
    def logged(count, start):
        rows = drafter.requests(count, start)
        return [row | {"output": "bad old reply"} if number % 5 == 0 else row for number, row in enumerate(rows)]

    rubric = {"tone": drafter.TONE, "brief": {"check": "length", "max": 500}}
    drafter.write(folder, logged(1500, 0), rubric=rubric, judges={"j1": {"python": "app:lenient"}})
    folder.configure(task_set={"size": 300, "strata": ["language"]})
    folder.write("app.py", drafter.APP + LENIENT)
    folder.json("freeze")
    folder.json("score", "logged")
    folder.json("labels", "export", "--rater", "a", "--rater", "b", "--size", "80")
    for sheet in folder.root.glob("labels/*.csv"):
        rating.fill(folder, sheet)

    # The judge passes every other bad output. Few of those are on the sheet, so a plain count would be far lower.
    errors = folder.json("qualify")["dimensions"]["tone"]["errors"]
    on_sheet = [row for row in rating.rows_of(folder, sheet) if row["output"].startswith("bad")]
    assert sum(row["input"].endswith("0") for row in on_sheet) / len(on_sheet) < 0.25
    assert errors["missed"]["interval"][0] < 0.5 < errors["missed"]["interval"][1]
    assert errors["failed"]["rate"] == 0
    rates = f"It passes {errors['missed']['rate']:.0%} of bad outputs ("
    assert rates in folder.run("qualify").out

    shown, said = errors["least_drop_shown"], f"{ALLOWED} {errors['least_drop_shown']:.0%} of a drop in tone."
    gated = folder.json("gate", "good", "--html", "report.html")
    assert {(one["dimension"], one["drop_shown"]) for one in gated["cells"]} == {("tone", shown), ("brief", None)}
    assert said in gated["claim"]
    assert rates in (folder.root / "report.html").read_text(encoding="utf-8")
    assert said in folder.json("choose", "good", "also_good", "--by", "tone")["candidates"][0]["claim"]
    assert said in folder.json("power")["notes"]
    folder.write("logs/second.jsonl", logged(600, 2000))
    assert said in folder.json("shadow", "good")["claim"]
