import pytest

from evalpipe.config.rules import Policy
from evalpipe.gate.rule import blocked_before_judging
from evalpipe.tasksets.output import Output
from evalpipe_tests.gate.cases import check, decision, evidence, outcome, stratum

ITEMS = stratum("all", 100)


def timed(*latencies):
    return [Output("text", latency_ms=latency) for latency, count in latencies for _ in range(count)]


def test_a_failed_check_blocks_before_any_judge_is_paid():
    assert blocked_before_judging(evidence(ITEMS, checks=[check(1)]), Policy())
    found = decision(ITEMS, checks=[check(1)])
    assert outcome(found) == ("block", [("check", None)])
    assert found.reasons[0].message == "The check format failed on 1 of 100 outputs. For example: item 7: not JSON"
    assert not any("no rubric" in note for note in found.notes)


def test_a_warning_or_a_tolerated_rate_does_not_block():
    checks = [check(5, warn=True), check(5, max_rate=0.05)]
    assert not blocked_before_judging(evidence(ITEMS, checks=checks), Policy())
    found = decision(ITEMS, checks=checks)
    assert found.verdict == "promote"
    assert sum(note.startswith("Warning only") for note in found.notes) == 1


@pytest.mark.parametrize("failure", [Output(error="ValueError"), Output(" ")])
def test_a_systems_own_failure_blocks_with_no_check_configured(failure):
    assert outcome(decision(ITEMS, outputs=[failure] + [Output("text")] * 99)) == ("block", [("check", None)])


@pytest.mark.parametrize(
    ("latencies", "verdict", "measured"),
    [
        ([(100, 95), (900, 5)], "promote", 100),
        ([(100, 94), (900, 6)], "block", 900),
        ([(500, 100)], "promote", 500),
        ([(100, 95), (None, 5)], "promote", 100),
        ([(100, 94), (None, 6)], "inconclusive", 100),
        ([(100, 92), (900, 4), (None, 4)], "inconclusive", 100),
        ([(900, 6), (None, 94)], "block", 900),
        ([(None, 100)], "inconclusive", None),
        ([(float("nan"), 100)], "inconclusive", None),
    ],
)
def test_latency_passes_only_if_it_would_whatever_is_unknown(latencies, verdict, measured):
    found = decision(ITEMS, outputs=timed(*latencies), policy={"p95_latency_ms": 500})
    assert (found.verdict, found.budgets[0].measured) == (verdict, measured)
    before = evidence(ITEMS, outputs=timed(*latencies))
    assert blocked_before_judging(before, Policy(p95_latency_ms=500)) == (verdict == "block")


@pytest.mark.parametrize(
    ("costs", "verdict"),
    [
        ([0.01] * 100, "promote"),
        ([0.011] * 100, "block"),
        ([0] * 99 + [None], "inconclusive"),
        ([2] + [None] * 99, "block"),
    ],
)
def test_an_unknown_cost_is_never_zero(costs, verdict):
    outputs = [Output("text", cost_usd=cost) for cost in costs]
    assert decision(ITEMS, outputs=outputs, policy={"cost_per_task_usd": 0.01}).verdict == verdict


def test_budgets_follow_traffic_and_leave_adversarial_items_out():
    items = stratum("common", 10, 0.96) + stratum("rare", 10, 0.04) + stratum("all", 10, subset="adversarial")
    outputs = [Output("text", latency_ms=size, cost_usd=size / 100) for size in (1, 50, 9000) for _ in range(10)]
    latency, cost = decision(items, outputs=outputs).budgets
    assert (latency.measured, latency.status, latency.total) == (1, "not_set", 20)
    assert cost.measured == pytest.approx(0.96 * 0.01 + 0.04 * 0.5)


def test_with_no_rubric_the_verdict_says_how_little_it_shows():
    found = decision(stratum("all", 12))
    assert found.verdict == "promote"
    assert "no rubric" in found.notes[0]
    # 0.874 ** 12 = 0.2
    assert "weak. With 12 outputs, a fault must hit 12.6%" in found.notes[1]


def test_with_no_rubric_outputs_missing_from_one_group_are_missing_evidence():
    found = decision(stratum("en", 95, 0.98) + stratum("tr", 5, 0.02), outputs=[Output("text")] * 97 + [None] * 3)
    assert outcome(found) == ("inconclusive", [("missing", "tr")])


@pytest.mark.parametrize("count", [0, 1, 50])
def test_no_output_at_all_is_never_promoted(count):
    assert decision(ITEMS[:count], outputs=[None] * count).verdict == "inconclusive"
