import random

import pytest
from scipy.stats import binom

from evalpipe.config.rules import Policy
from evalpipe.config.shadow import Shadow
from evalpipe.gate.rule import decide
from evalpipe.monitoring import shadow_looks, shadow_rates
from evalpipe.monitoring.shadow_looks import Look, NewGroup
from evalpipe.monitoring.shadow_quotas import quotas_for
from evalpipe.systems.output import Output
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.strata import Stratum, is_in
from evalpipe_tests.gate import cases


def strata(counts, attributes=("language",)):
    values = {tuple(name.split()): count for name, count in counts.items()}
    return [Stratum(attributes, one, count, count, (one,)) for one, count in values.items()]


@pytest.mark.parametrize("seed", range(5))
def test_a_year_of_runs_spends_no_more_than_the_five_percent(seed):
    rng, settings, past, requests, groups = random.Random(seed), Shadow(max_requests=10**9), [], 0, []
    for day in range(365):
        requests += rng.randrange(2000)
        groups += [NewGroup(f"language={day}", 40, 0.01)] * (rng.random() < 0.05)
        if due := shadow_looks.due(past, requests, groups, settings):
            past.append(Look(len(past) + 1, requests, due.size, 100, {one.name: one.requests for one in groups}))
            assert shadow_looks.due(past, requests, groups, settings) is None
    assert len(past) == 8
    assert sum(look.alarm_share for look in past) == pytest.approx(1)


def test_growth_leaves_looks_for_new_groups_and_one_that_gets_none_is_not_promoted():
    past, late = [Look(number + 1, 1000, 300, 10, {}) for number in range(8)], [NewGroup("language=de", 30, 0.001)]
    assert shadow_looks.due(past[:6], 10**6, [], Shadow()) is None
    assert shadow_looks.due(past[:6], 1030, late, Shadow()).for_new_group
    assert shadow_looks.due(past, 1030, late, Shadow()) is None
    [reason] = shadow_looks.uncovered(late, past[-1], {"language=de": 0}, Shadow())
    assert "rotate" in reason.message


def test_a_new_value_and_a_new_combination_are_new_groups():
    before = strata({"en warm": 500, "en cold": 400, "tr warm": 100}, ("language", "tone"))
    since = strata({"en warm": 900, "en cold": 800, "tr warm": 200, "tr cold": 40, "de warm": 30}, ("language", "tone"))
    assert [one.name for one in shadow_looks.new_groups(before, since)] == ["language=tr,tone=cold", "language=de"]


def test_a_small_new_value_is_not_pooled_and_gets_enough_items_among_many():
    old = {f"l{language} t{tone}": 400 - language for language in range(40) for tone in range(6)}
    new = {f"de t{tone}": 10 for tone in range(6)}
    before, since = (strata(counts, ("language", "tone")) for counts in (old, old | new))
    quotas = quotas_for(since, shadow_looks.new_groups(before, since), 300, 30)
    assert sum(quota.open for quota in quotas if is_in(quota.stratum, "language=de")) >= 30
    assert sum(quota.stratum.requests for quota in quotas) == sum((old | new).values())
    assert not any(quota.sealed for quota in quotas)


def test_a_look_blocks_only_beyond_its_own_level():
    found = cases.evidence(cases.stratum("all", 100), [1] * 100, [0] * 6 + [1] * 94)
    assert decide(found, Policy()).verdict == "block"
    assert decide(shadow_rates.as_one_look(found, 0.2, [(0.0, 1000)]), Policy()).verdict != "block"


def test_errors_are_excused_only_as_far_as_production_has_them():
    assert shadow_rates.explained_failures(300, 0.02, 10**8, 0.002) == binom.isf(0.002, 300, 0.02)

    def verdict(errors, served_rate):
        outputs = [Output(error="down")] * errors + [Output("text")] * (300 - errors)
        found = cases.evidence(cases.stratum("all", 300), outputs=outputs)
        return decide(shadow_rates.as_one_look(found, 0.2, [(0.0, 50), (served_rate, 10_000)]), Policy()).verdict

    assert [verdict(6, 0.02), verdict(20, 0.02), verdict(1, 0.0)] == ["promote", "block", "block"]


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
