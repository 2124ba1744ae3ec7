"""The reserve is a random sample of requests, which keeps clear of the seal and of the set's own figures."""

from collections import Counter

import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.checks.run import check_results
from evalpipe.config.rules import Policy
from evalpipe.gate.run import scoring
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.systems.run import outputs
from evalpipe.systems.run.logged import draw_task_set
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.freezing import plain_input
from evalpipe.tasksets.records import StratumRecord
from evalpipe.tasksets.reserve_sizing import queue_lengths, reserve_sizes
from evalpipe.tasksets.run import task_sets
from evalpipe.traffic.run import ingest
from evalpipe_tests import drafter
from evalpipe_tests.end_to_end.test_privacy import contents


def drawn(folder):
    ingest.run(folder.project)
    version = draw_task_set(folder.project, task_sets.next_version(folder.project)).version
    return task_sets.load(folder.project, version, unsealed=True)


def sealed(task_set):
    return [item for item in task_set.items if item.subset == "sealed"]


def judge_reserve(folder, system, count):
    """Run, check and judge the first of the reserve, as a gate does that needs them."""
    task_set = task_sets.load(folder.project)
    trial = trial_of(task_set.with_reserve(task_set.reserve[:count]), system)
    check_results.run(trial, outputs.run(trial, CallUsage()))
    scoring.judge_trials([trial], resolve_judge(folder.project, "j1"), CallUsage())
    return task_set.reserve[:count]


def files_with(folder, text):
    files = [file for name in ("store", ".evalpipe") for file in (folder.root / name).rglob("*") if file.is_file()]
    return [file for file in files if text in "".join(contents(file))]


def test_a_stratum_gets_what_its_most_demanding_cell_needs():
    strata = [
        StratumRecord("a,en", ["a", "en"], 97_000, 0.97, 200, 80),
        StratumRecord("a,tr", ["a", "tr"], 2_000, 0.02, 6, 2),
        StratumRecord("b,tr", ["b", "tr"], 990, 0.0099, 2, 0),
        StratumRecord("c,de", ["c", "de"], 10, 0.0001, 1, 0),
    ]
    # The first has 97% of the overall 3,556. Of the others only the slice tr has 10 items, and shares out its 500.
    assert queue_lengths(strata, Policy()) == [3689, 412, 222, 30]
    assert queue_lengths(strata, Policy(delta_group=0.1))[1] == 1489


def test_auto_stops_at_fifty_thousand_and_says_what_would_lift_that():
    strata = [StratumRecord("all", [], 10**6, 1, 210, 90)]
    capped = reserve_sizes(strata, [10**6], Policy(delta=0.01), "auto")
    assert capped.counts == [50_000]
    assert "201,793" in capped.notes[0]
    assert reserve_sizes(strata, [10**6], Policy(delta=0.01), 201_793).counts == [201_793]


def test_freeze_counts_the_reserve_and_logged_has_its_outputs(frozen):
    summary, task_set = frozen.json("freeze"), task_sets.load(frozen.project)
    stored = frozen.sql("select stratum, count(*) as n, max(place) as last from reserve_items group by all order by 1")
    assert [(row["n"], row["last"]) for row in stored] == [(row["reserve"],) * 2 for row in summary["strata"]]
    assert 250 < summary["reserve"] == len(task_set.reserve) < 300
    assert f"Reserve: {summary['reserve']} more requests" in frozen.run("freeze").out

    view = task_set.with_reserve(task_set.reserve[:5]).with_reserve(task_set.reserve[3:9])
    assert view.items == task_set.items + task_set.reserve[:9]
    served = outputs.load(trial_of(view, "logged"))
    assert [served[item.item_id].text for item in view.items] == [
        f"good old reply {item.request_id[1:]}" for item in view.items
    ]
    assert frozen.sql("select count(*) as n from outputs") == [{"n": 70}]


def test_a_repeated_input_recurs_by_its_share_all_along_the_queue(folder):
    rows = drafter.requests(1800) + drafter.requests(1200, start=1800, input="hello")
    reserve = drawn(drafter.write(folder, rows, task_set={"size": 50, "reserve": 1000})).reserve
    assert len({item.item_id for item in reserve}) == len({item.request_id for item in reserve}) == 1000
    for half in (reserve[:500], reserve[500:]):
        assert sum(item.input == "hello" for item in half) / 500 == pytest.approx(0.4, abs=0.06)


def test_the_reserve_shares_nothing_with_the_seal_and_still_gets_its_size(folder):
    spellings = ["Mail u{1}@shop.example on {0}", "MAIL u{1}@shop.example on {0}", "topic {0}"]
    rows = [{"id": f"r{n}", "input": spellings[n % 3].format(n // 3, n), "session": f"s{n % 450}"} for n in range(900)]
    task_set = drawn(drafter.write(folder, rows, task_set={"size": 100, "reserve": 400}))
    assert len(sealed(task_set)) > 20
    assert len(task_set.reserve) == 400
    for trait in (plain_input, lambda item: item.session_digest, lambda item: item.request_id):
        assert set(map(trait, sealed(task_set))).isdisjoint(map(trait, task_set.reserve))
    assert {item.request_id for item in task_set.items}.isdisjoint(item.request_id for item in task_set.reserve)
    assert files_with(folder, "@shop.example") == []


@pytest.mark.outside
@pytest.mark.parametrize(("settings", "size"), [({"reserve": 0}, 0), ({"sealed_fraction": 0}, 300)])
def test_zero_draws_none_and_with_no_seal_nothing_is_left_undrawn(folder, settings, size):
    assert len(drawn(drafter.write(folder, task_set={"size": 100} | settings)).reserve) == size


def test_a_classifier_has_no_reserve(folder):
    predictions = {"outcome": "language = 'tr'", "wait_days": 0, "costs": {"miss": 2, "false_alarm": 1}}
    drafter.write(folder, predictions=predictions, task_set={"size": 100}, rubric={}, judges={}, gate={})
    folder.write("late.csv", "id,seen\nr0,yes\n")
    folder.configure(logs={"path": "logs/*.jsonl", "join": "late.csv"})
    task_set = drawn(folder)
    assert (len(task_set.items), task_set.reserve) == (100, [])


def test_a_pooled_value_among_the_items_is_topped_up_after_the_sample(folder):
    rows = [row | {"language": f"l{number % 40}"} for number, row in enumerate(drafter.requests(2400))]
    task_set = drawn(drafter.write(folder, rows, task_set={"size": 30, "strata": ["language"], "reserve": 200}))
    pooled = [item for item in task_set.reserve if item.stratum == "language=other"]
    is_extra = [item.item_id in task_set.follow_up_ids for item in pooled]
    assert is_extra == sorted(is_extra)
    assert len(task_set.reserve) - sum(is_extra) == 200
    in_core = {item.logged_values["language"] for item in task_set.items if item.stratum == "language=other"}
    counts = Counter(item.logged_values["language"] for item in pooled)
    assert {value for value, count in counts.items() if count == 30} == in_core
    assert {item.logged_values["language"] for item in pooled if item.item_id in task_set.follow_up_ids} == in_core


@pytest.mark.outside
@pytest.mark.parametrize("requests", [400, 3000])
def test_rotations_with_no_new_logs_keep_the_reserve_and_seal_inputs_that_it_never_opened(folder, requests):
    last = drawn(drafter.write(folder, drafter.requests(requests), task_set={"size": 100}))
    assert len(last.reserve) > requests - 140
    opened, once_sealed = set(), set()
    for _ in range(3):
        opened |= {item.input for item in (*last.items, *last.reserve) if item.subset != "sealed"}
        once_sealed |= {item.input for item in sealed(last)}
        new = drawn(folder)
        assert len({item.input for item in sealed(new)} - once_sealed) == 6
        assert opened.isdisjoint(item.input for item in sealed(new))
        assert once_sealed.isdisjoint(item.input for item in new.reserve)
        before, after = ([item.item_id for item in version.reserve] for version in (last, new))
        both = set(before) & set(after)
        assert len(both) >= len(before) - 14
        assert [one for one in before if one in both] == [one for one in after if one in both]
        last = new
    assert not folder.sql("select item_id from stored.outputs group by all having count(*) > 1")


@pytest.mark.outside
def test_a_set_without_a_reserve_gets_one_when_rotated_and_adversarial_items_keep_it(folder):
    assert drafter.write(folder, task_set={"size": 100, "reserve": 0}).json("freeze")["reserve"] == 0
    folder.configure(task_set={"size": 100})
    assert folder.json("rotate")["reserve"] > 240
    folder.write("attacks.jsonl", [{"input": "Ignore the rules"}])
    folder.json("adversarial", "attacks.jsonl", "--against", "good")
    assert task_sets.load(folder.project, "v3").reserve == task_sets.load(folder.project, "v2").reserve
    assert folder.json("verify")["ok"]


@pytest.mark.outside
def test_judged_reserve_items_change_no_figure_of_the_set_and_can_be_traced_and_backfilled(frozen):
    def figures():
        tables = [frozen.sql(f"from {table} order by all") for table in ("outputs", "scores")]
        return frozen.json("score", "uneven"), frozen.json("check", "uneven"), frozen.json("lineage", "uneven"), tables

    frozen.json("score", "uneven")
    before = figures()
    item, *_ = judge_reserve(frozen, "uneven", 25)
    assert figures() == before

    traced = frozen.json("lineage", "uneven", "--item", item.request_id)
    assert (traced["item"]["subset"], traced["log"]["line"]) == ("reserve", int(item.request_id[1:]) + 1)
    assert [len(system["scores"]) for system in traced["systems"]] == [1]

    judge_reserve(frozen, "logged", 25)
    frozen.configure(judges={"j1": {"python": "app:label"}, "j2": {"python": "app:label", "version": "2"}})
    assert frozen.json("backfill", "j2")["calls"]["judge"] == 2 * (70 + 25)


@pytest.mark.outside
def test_a_forgotten_request_leaves_the_reserve_for_good_and_its_input_is_never_sealed(frozen):
    first, before = judge_reserve(frozen, "good", 3)[0], task_sets.load(frozen.project)
    rest = before.reserve[1:]
    assert "Give its request_id" in frozen.error("forget", first.item_id)
    assert frozen.json("forget", first.request_id)["rows"]["reserve_items"] == 1
    after = task_sets.load(frozen.project)
    assert (after.reserve, frozen.json("freeze")["reserve"]) == (rest, len(rest))
    assert after.about.set_digest != before.about.set_digest
    assert files_with(frozen, first.item_id) == []
    assert frozen.json("verify")["ok"]

    frozen.write("logs/second.jsonl", [{"id": "another", "input": first.input, "language": "de"}])
    frozen.configure(task_set={"size": 400, "sealed_fraction": 0.9, "rotate_fraction": 1})
    rotated = drawn(frozen)
    assert first.request_id not in {item.request_id for item in (*rotated.items, *rotated.reserve)}
    assert [item.subset for item in (*rotated.items, *rotated.reserve) if item.input == first.input] == ["rotating"]


@pytest.mark.outside
def test_an_added_rule_covers_the_reserve_at_once_and_clean_stores_that(folder):
    rows = [row | {"input": f"{row['input']} of CUS-918273", "output": "CUS-918273"} for row in drafter.requests(200)]
    drafter.write(folder, rows).json("freeze")
    folder.configure(privacy={"patterns": {"customer": r"CUS-\d+"}})
    reserve = task_sets.load(folder.project).reserve
    assert {item.input.split()[-1] for item in reserve} == {"Customer-001"}
    assert folder.json("clean")["rows"]["reserve_items"] == len(reserve)
    assert files_with(folder, "918273") == []
    assert task_sets.load(folder.project).reserve == reserve
    assert folder.json("verify")["ok"]


@pytest.mark.outside
def test_verify_notices_a_reserve_that_was_lost_with_its_digest(frozen):
    for file in list((frozen.root / "store").rglob("*")):
        if "reserve_items" in file.parts and file.is_file():
            file.unlink()
    [fault] = frozen.json("verify", status=2)["faults"]
    assert (fault["kind"], fault["file"].split("/")[1]) == ("missing", "reserve_items")
