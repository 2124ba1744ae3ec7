from dataclasses import replace

import numpy as np
import pytest

from evalpipe.config.rules import Policy
from evalpipe.config.shadow import Shadow
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.rule import decide
from evalpipe.shadow import rates as shadow_rates
from evalpipe.shadow.harm import Series
from evalpipe.shadow.parts import NEWEST, Part, new_groups, parts_of, ungated
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.strata import Stratum
from evalpipe_tests.gate import cases


def strata(counts, attributes=("language",), *last):
    values = {(*name.split(), *last): count for name, count in counts.items()}
    return [Stratum(attributes, one, count, count, (one,)) for one, count in values.items()]


def split(older, newest, attributes=("language",), groups=(), **settings):
    logged = strata(older, (*attributes, NEWEST), "") + strata(newest, (*attributes, NEWEST), NEWEST)
    return [part for part, _ in parts_of(logged, {}, groups, Shadow(**settings))]


def series_of(looks, each):
    part = Part("all", [], 1000, each, 0, [NEWEST])
    return Series([[part]] * looks, {str(n): (n // each, part) for n in range(looks * each)})


def blocks(series, changes):
    earlier = {"tone": dict(zip(series.sampled, changes, strict=False))}
    return min(series.p_values(earlier, [], {"tone": Pairs.of([], [])}).values()) <= 0.05


def with_errors(found, rates, has_failed=True, earlier=()):
    """Production has 10,000 requests, in the strata of these items and by their shares."""
    counts = {name: sum(item.stratum == name for item in found.items) for name in rates}
    parts = {name: Part(name, [], counts[name] * 10_000 // len(found.items), 0, rates[name], [name]) for name in rates}
    sampled = {item.item_id: (0, parts[item.stratum]) for item in found.items}
    sampled |= dict.fromkeys(earlier, (0, parts[found.items[0].stratum]))
    return Series([list(parts.values())], sampled).with_errors(found, dict(earlier), has_failed=has_failed)


@pytest.mark.outside
def test_an_unchanged_system_is_rarely_blocked_at_any_of_forty_looks():
    generator, so_far = np.random.default_rng(0), [series_of(looks, 10) for looks in range(1, 41)]
    runs = generator.choice([-1.0, 1.0], (200, 400)).tolist()
    assert sum(any(blocks(series, changes) for series in so_far) for changes in runs) <= 10


@pytest.mark.parametrize(("good_looks", "falls"), [(0, 11), (3, 17), (100, 20)])
def test_a_good_past_does_not_hide_a_late_drop(good_looks, falls):
    """Every earlier pair has risen. One bet over them all would need thousands of falls after a hundred looks."""
    series, past = series_of(good_looks + 1, 50), [1.0] * 50 * good_looks
    assert blocks(series, past + [-1.0] * falls)
    assert not blocks(series, past + [-1.0] * 5)


def test_the_newest_requests_are_drawn_apart_and_weigh_as_much_as_their_traffic():
    parts = split({"en": 90_000, "tr": 9500}, {"en": 400, "tr": 100})
    newest = [part for part in parts if NEWEST in part.groups]
    assert (sum(part.requests for part in newest), sum(part.items for part in newest)) == (500, 30)
    assert (sum(part.requests for part in parts), sum(part.items for part in parts)) == (100_000, 300)


def test_traffic_that_a_look_has_too_few_items_of_stands_in_the_way_of_promoting():
    parts = split({"en": 900, "tr": 100}, {"en": 100})

    def lacking(is_gone, new=()):
        left = [replace(part, items=0) if is_gone(part) else part for part in parts]
        return [reason.group for reason in ungated(dict(new), left)]

    assert lacking(lambda part: False) == []
    assert lacking(lambda part: NEWEST in part.groups) == [NEWEST]
    assert lacking(lambda part: part.whole == "language=tr") == ["language=tr"]
    assert lacking(lambda part: False, {"language=de": 12, "language=fr": 2}) == ["language=de"]


def test_a_new_value_and_a_new_combination_are_new_groups():
    before = strata({"en warm": 500, "en cold": 400, "tr warm": 100}, ("language", "tone"))
    since = strata({"en warm": 900, "en cold": 800, "tr warm": 200, "tr cold": 40, "de warm": 30}, ("language", "tone"))
    assert list(new_groups(before, since)) == ["language=tr,tone=cold", "language=de"]


def test_a_small_new_value_is_not_pooled_and_gets_enough_items_among_many():
    old = {f"l{language} t{tone}": 400 - language for language in range(40) for tone in range(6)}
    new = {f"de t{tone}": 10 for tone in range(6)}
    parts = split(old, new, ("language", "tone"), ["language=de"])
    assert sum(part.items for part in parts if "language=de" in part.slices) >= 30
    assert sum(part.requests for part in parts) == sum((old | new).values())


def test_the_key_of_the_schedule_is_refused_with_the_step_to_take(folder):
    folder.write("evalpipe.yaml", "shadow: {growth: 0.5}\n")
    assert "Delete `growth`" in folder.error("shadow", "v2")


def test_errors_are_excused_only_as_far_as_production_has_them():
    def verdict(errors, rate, **more):
        outputs = [Output(error="down")] * errors + [Output("text")] * (300 - errors)
        found = cases.evidence(cases.stratum("all", 300), outputs=outputs)
        return decide(with_errors(found, {"all": rate}, **more), Policy()).verdict

    assert [verdict(6, 0.02), verdict(20, 0.02), verdict(1, 0.0, has_failed=False)] == ["promote", "block", "block"]
    assert [verdict(1, 0.0), verdict(4, 0.0)] == ["promote", "block"]
    earlier = {f"earlier {number}": number % 20 == 0 for number in range(1000)}
    assert [verdict(12, 0.02), verdict(12, 0.02, earlier=earlier)] == ["promote", "block"]


def test_an_excused_error_does_not_make_the_cost_per_task_unknown():
    def verdict(cost_usd):
        outputs = [Output(error="down")] * 3 + [Output("text", cost_usd=cost_usd)] * 297
        found = cases.evidence(cases.stratum("all", 300), outputs=outputs)
        return decide(with_errors(found, {"all": 0.01}), Policy(cost_per_task_usd=0.01)).verdict

    assert [verdict(0.01), verdict(0.01005), verdict(None)] == ["promote", "block", "inconclusive"]


def test_productions_errors_elsewhere_do_not_excuse_a_small_group_that_fails_outright():
    items = [*cases.stratum("rare", 5), *cases.stratum("common", 295)]

    def reasons(errors, rate):
        found = cases.evidence(items, outputs=[Output(error="down")] * errors + [Output("text")] * (300 - errors))
        return [one.group for one in decide(with_errors(found, {"rare": rate, "common": 0.05}), Policy()).reasons]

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


def test_falls_that_share_a_few_sessions_do_not_block():
    series, falls = series_of(2, 50), [-1.0] * 100
    assert not blocks(replace(series, sessions={name: int(name) % 3 for name in series.sampled}), falls)
    assert blocks(replace(series, sessions={name: int(name) % 50 for name in series.sampled}), falls)
