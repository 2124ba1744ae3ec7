import random
from dataclasses import replace

import pytest
from scipy.stats import binom

from evalpipe.config.rules import Policy
from evalpipe.config.shadow import Shadow
from evalpipe.gate.rule import decide
from evalpipe.shadow import looks as shadow_looks
from evalpipe.shadow import rates as shadow_rates
from evalpipe.shadow.looks import Look, TrafficSnapshot
from evalpipe.shadow.quotas import quotas_for
from evalpipe.shadow.rates import Served
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.strata import Stratum, is_in
from evalpipe_tests.gate import cases


def strata(counts, attributes=("language",)):
    values = {tuple(name.split()): count for name, count in counts.items()}
    return [Stratum(attributes, one, count, count, (one,)) for one, count in values.items()]


def snapshot(count, groups=(), **more):
    return replace(TrafficSnapshot(count, count, count, "", dict(groups)), **more)


def looks(count, **more):
    return [Look(number + 1, snapshot(1000, **more), 300, 10, 0.1) for number in range(count)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("window", [5000, 10**9])
def test_a_year_of_runs_spends_no_more_than_the_five_percent_and_never_lags_the_traffic(seed, window):
    rng, settings, past, arrived, groups = random.Random(seed), Shadow(max_requests=10**9), [], 100, {}
    for day in range(365):
        arrived += rng.randrange(2000)
        groups |= {f"language={day}": 40} if rng.random() < 0.05 else {}
        now = snapshot(arrived, groups, requests=min(arrived, window))
        for due in shadow_looks.due(past, now, settings)[:1]:
            past.append(Look(len(past) + 1, now, due.size, 100, due.alarm_share))
        assert not shadow_looks.due(past, now, settings)
        assert past[-1].snapshot.arrived == arrived
    assert sum(bool(look.alarm_share) for look in past) == 8
    assert sum(look.alarm_share for look in past) == pytest.approx(1)


def test_growth_leaves_full_looks_for_new_groups():
    def share(past, now):
        return shadow_looks.due(past, now, Shadow())[0].alarm_share

    late = snapshot(1030, {"language=de": 30})
    assert [share(looks(6), snapshot(10**6)), share(looks(6), late), share(looks(8), late)] == [0, 0.1, 0]


@pytest.mark.parametrize(
    "now",
    [snapshot(1001), snapshot(1000, arrived=980), snapshot(1000, basis="other"), snapshot(1030, {"language=de": 30})],
)
def test_traffic_that_no_look_is_left_for_stands_in_the_way_of_promoting(now):
    [look] = looks(1)
    assert not shadow_looks.uncovered(look, snapshot(1000), {}, Shadow(), another_is_due=False)
    reasons = shadow_looks.uncovered(look, now, {"language=de": 0}, Shadow(), another_is_due=False)
    assert {"max_requests" in reason.message for reason in reasons} == {True}


def test_a_new_value_and_a_new_combination_are_new_groups():
    before = strata({"en warm": 500, "en cold": 400, "tr warm": 100}, ("language", "tone"))
    since = strata({"en warm": 900, "en cold": 800, "tr warm": 200, "tr cold": 40, "de warm": 30}, ("language", "tone"))
    assert list(shadow_looks.new_groups(before, since)) == ["language=tr,tone=cold", "language=de"]


def test_a_small_new_value_is_not_pooled_and_gets_enough_items_among_many():
    old = {f"l{language} t{tone}": 400 - language for language in range(40) for tone in range(6)}
    new = {f"de t{tone}": 10 for tone in range(6)}
    before, since = (strata(counts, ("language", "tone")) for counts in (old, old | new))
    quotas = quotas_for(since, list(shadow_looks.new_groups(before, since)), 300, 30)
    assert sum(quota.open for quota in quotas if is_in(quota.stratum, "language=de")) >= 30
    assert sum(quota.stratum.requests for quota in quotas) == sum((old | new).values())
    assert not any(quota.sealed for quota in quotas)


def test_a_look_blocks_only_beyond_its_own_level():
    found = cases.evidence(cases.stratum("all", 100), [1] * 100, [0] * 6 + [1] * 94)
    assert decide(found, Policy()).verdict == "block"
    assert decide(shadow_rates.as_one_look(found, 0.2, Served({"all": 0}, 1000, False)), Policy()).verdict != "block"


def test_errors_are_excused_only_as_far_as_production_has_them():
    assert shadow_rates.explained_failures(300, 0.02, 10**8, 0.002) == binom.isf(0.002, 300, 0.02)

    def verdict(errors, rate, has_failed=True, share=0.2):
        outputs = [Output(error="down")] * errors + [Output("text")] * (300 - errors)
        found = cases.evidence(cases.stratum("all", 300), outputs=outputs)
        served = Served({"all": rate}, 10_000, has_failed)
        return decide(shadow_rates.as_one_look(found, share, served), Policy()).verdict

    assert [verdict(6, 0.02), verdict(20, 0.02), verdict(1, 0.0, False)] == ["promote", "block", "block"]
    assert [verdict(1, 0.0), verdict(4, 0.0)] == ["promote", "block"]
    assert [verdict(6, 0.02, share=0), verdict(20, 0.02, share=0)] == ["promote", "inconclusive"]


def test_an_excused_error_does_not_make_the_cost_per_task_unknown():
    def verdict(cost_usd):
        outputs = [Output(error="down")] * 3 + [Output("text", cost_usd=cost_usd)] * 297
        found = cases.evidence(cases.stratum("all", 300), outputs=outputs)
        look = shadow_rates.as_one_look(found, 0.2, Served({"all": 0.01}, 10_000, True))
        return decide(look, Policy(cost_per_task_usd=0.01)).verdict

    assert [verdict(0.01), verdict(0.01005), verdict(None)] == ["promote", "block", "inconclusive"]


def test_productions_errors_elsewhere_do_not_excuse_a_small_group_that_fails_outright():
    items = [*cases.stratum("rare", 5), *cases.stratum("common", 295)]

    def reasons(errors, rate):
        found = cases.evidence(items, outputs=[Output(error="down")] * errors + [Output("text")] * (300 - errors))
        served = Served({"rare": rate, "common": 0.05}, 10_000, True)
        return [one.group for one in decide(shadow_rates.as_one_look(found, 0.2, served), Policy()).reasons]

    assert [reasons(5, 0), reasons(1, 0), reasons(5, 0.8)] == [["rare"], [], []]


def test_failure_rates_are_weighted_and_unknown_where_a_side_does_not_tell():
    items = [Item(str(n), "", context=["page"], weight=weight) for n, weight in enumerate([0.7, 0.2, 0.1])]
    call = {"name": "refund", "arguments": {}}
    served = [Output("a", tool_calls=[call]), Output("a", tool_calls=[call]), Output(error="down")]
    own = [Output("b", ["page"], [call]), Output("b", [], [call | {"status": "error"}]), Output("b")]
    rates = shadow_rates.failure_rates(items, shadow_rates.successes(items, served, own))
    assert [(one.kind, one.items, round(one.baseline, 3), round(one.candidate, 3)) for one in rates] == [
        ("error", 3, 0.1, 0),
        ("tool", 2, 0, 0.222),
        ("retrieval", 2, 0, 0.222),
    ]
    plain = [Output("b")] * 3
    [_, *unknown] = shadow_rates.failure_rates(items, shadow_rates.successes(items, plain, plain))
    assert [one.candidate for one in unknown] == [None, None]


def test_latency_is_told_by_the_size_of_the_payload():
    items = [Item(f"{size:03}", "x" * size, weight=1) for size in range(1, 129)]
    own = [Output("a", latency_ms=9000 if len(item.input) > 122 else 100) for item in items]
    bands = shadow_rates.latency_by_size(items, [Output("a")] * 128, own)
    assert [(one.size, one.items, one.candidate_p95_ms, one.baseline_p95_ms) for one in bands] == [
        ("short", 43, 100, None),
        ("medium", 43, 100, None),
        ("long", 36, 100, None),
        ("longest", 6, 9000, None),
    ]
