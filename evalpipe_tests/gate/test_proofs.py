"""A promote is a proof: what the gate takes from the reserve, and what it says where there is none to take."""

import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.run import scoring
from evalpipe.gate.run.assessment import assess
from evalpipe.gate.run.gate_requests import ask
from evalpipe.releases.run.backfill import Backfill, judge_named
from evalpipe.systems.run import outputs
from evalpipe_tests import drafter, gating
from evalpipe_tests.folders import Folder

PROVEN = "No worse than logged by 0.075 overall or 0.20 in any of 2 groups (95%)."
# Some of these tell the core from the reserve by a list, which lies outside the project so that it is no part of them.
MORE = """
import os
from pathlib import Path

def in_core(item):
    return item.input in Path(os.environ["EVALPIPE_TEST_CORE"]).read_text().splitlines()

def worse_beyond_the_core(item):
    return ("good" if in_core(item) or item.language == "en" else "bad") + f" to {item.input}"

def raises_beyond_the_core(item):
    if not in_core(item):
        raise ValueError("no draft")
    return f"good to {item.input}"

def unsteady(item, output, dimension):
    if os.environ.get("EVALPIPE_TEST_JUDGE_IS_DOWN") and not in_core(item):
        raise ValueError("down")
    return "held" if output.startswith("good") else "broken"

def lucky_once(item):
    file = Path(os.environ["EVALPIPE_TEST_CORE"]).with_name("asked")
    is_bad = item.input == "hello" and file.exists()
    if item.input == "hello":
        file.touch()
    return ("bad" if is_bad else "good") + f" to {item.input}"

def bad_in_one(item):
    return ("bad" if item.language == os.environ["EVALPIPE_TEST_LANGUAGE"] else "good") + f" to {item.input}"
"""
NAMES = ("worse_beyond_the_core", "raises_beyond_the_core", "lucky_once", "bad_in_one")
SYSTEMS = {name: {"python": f"app:{name}", "version": "1"} for name in drafter.SYSTEMS} | {
    name: {"python": f"more:{name}", "version": "1"} for name in NAMES
}
POLICY = {"require_qualified_judge": False}


def project(root, rows, **task_set):
    task_set = {"size": 40, "strata": ["language"], "sealed_fraction": 0, "min_per_group": 10} | task_set
    folder = drafter.write(Folder(root), rows, task_set=task_set, systems=SYSTEMS)
    folder.write("more.py", MORE)
    folder.json("freeze")
    return folder


def with_core_listed(folder, monkeypatch):
    inputs = [row["input"] for row in folder.sql("select input from items")]
    (file := folder.root.parent / "core.txt").write_text("\n".join(inputs))
    monkeypatch.setenv("EVALPIPE_TEST_CORE", str(file))
    return folder


@pytest.fixture(scope="module")
def ample_once(tmp_path_factory):
    return project(tmp_path_factory.mktemp("ample"), drafter.requests(1500))


@pytest.fixture
def ample(ample_once, tmp_path, monkeypatch):
    """A core of 40 items, 10 of them Turkish, which is too few for a proof."""
    return with_core_listed(ample_once.copy_to(tmp_path / "project"), monkeypatch)


def gate(folder, candidate, baseline=None, **options):
    request, usage = ask(folder.project, candidate, baseline, None, None, **options), CallUsage()
    if answer := gating.stored(request):
        return answer, None
    return gating.decide(request, usage), usage


def test_the_gate_takes_from_the_reserve_only_what_a_proof_needs_and_says_what_it_showed(ample):
    answer = ample.json("gate", "good")
    assert (answer["verdict"], answer["proven"], answer["claim"]) == ("promote", True, PROVEN)
    assert all(cell["proven"] and cell["bound"] <= cell["tolerance"] for cell in answer["cells"])
    assert answer["items"] == 40
    assert 0 < answer["reserve_items"] == answer["calls"]["system"] - 40 < 50
    assert ample.json("score", "good")["items"] == 40
    again = ample.json("gate", "good")
    assert (again["calls"]["system"], again["calls"]["judge"], again["cells"]) == (0, 0, answer["cells"])


def test_a_drop_that_the_core_does_not_show_is_blocked_from_the_reserve(ample):
    answer, _ = gate(ample, "worse_beyond_the_core")
    assert (answer["verdict"], answer["proven"], answer["reasons"][0]["group"]) == ("block", False, "language=tr")
    assert answer["reserve_items"] < 150


def test_a_failure_on_a_reserve_item_blocks_before_it_is_judged_and_stays_under_a_wider_delta(ample):
    answer, usage = gate(ample, "raises_beyond_the_core")
    assert (answer["verdict"], answer["reasons"][0]["kind"], usage.judge) == ("block", "check", 2 * 40)
    ample.configure(gate=POLICY | {"delta": 0.9, "delta_group": 0.9})
    assert gate(ample, "raises_beyond_the_core")[0]["verdict"] == "block"


def test_an_outage_in_the_reserve_is_no_proof_costs_one_round_and_is_retried(ample, monkeypatch):
    ample.configure(judges={"j1": {"python": "more:unsteady"}})
    monkeypatch.setenv("EVALPIPE_TEST_JUDGE_IS_DOWN", "1")
    answer, _ = gate(ample, "good")
    assert (answer["verdict"], answer["reasons"][0]["kind"]) == ("inconclusive", "missing")
    assert answer["reserve_items"] < 50
    monkeypatch.delenv("EVALPIPE_TEST_JUDGE_IS_DOWN")
    assert gate(ample, "good")[0]["claim"] == PROVEN


def test_a_verdict_that_is_worked_out_without_the_rounds_does_not_promote(ample):
    request = ask(ample.project, "good", None, None, None)
    outputs.run(request.candidate, CallUsage())
    scoring.judge_trials(request.judged_repeats, request.judge, CallUsage())
    assessment = assess(request)
    assert (assessment.decision.verdict, assessment.is_settled) == ("inconclusive", False)


def test_an_unqualified_judge_is_not_paid_for_the_reserve(ample):
    ample.configure(gate={})
    answer, _ = gate(ample, "good")
    assert (answer["verdict"], answer["reserve_items"], answer["would_decide"]) == (
        "inconclusive",
        0,
        {"tone": "promote"},
    )


@pytest.mark.outside
def test_a_delta_that_the_user_set_is_promoted_only_once_it_is_shown(ample):
    ample.configure(gate=POLICY | {"delta": 0.02})
    answer, _ = gate(ample, "good")
    assert (answer["verdict"], answer["cells"][0]["bound"] <= 0.02) == ("promote", True)
    ample.configure(gate=POLICY | {"delta_group": 0.01})
    answer, _ = gate(ample, "good")
    assert (answer["verdict"], answer["reasons"][0]["group"]) == ("inconclusive", "language=tr")
    assert "is not shown to be within 0.01" in answer["reasons"][0]["message"]


@pytest.mark.outside
def test_a_floor_is_proved_too(ample):
    ample.configure(gate=POLICY | {"floor": "also_good"})
    answer, _ = gate(ample, "good")
    assert answer["proven"]
    assert all(cell["proven"] for cell in answer["floor"]["cells"])
    assert gate(ample, "worse_beyond_the_core", "bad_in_turkish")[0]["verdict"] == "block"


@pytest.mark.outside
@pytest.mark.parametrize("recorded", ["system", "judge"])
def test_a_recorded_file_with_no_rows_for_the_reserve_has_short_queues_and_nothing_missing(ample, recorded):
    ids = [row["request_id"] for row in ample.sql("select request_id from items")]
    if recorded == "system":
        ample.write("new.jsonl", [{"id": name, "output": "good"} for name in ids])
        ample.configure(systems={"good": {"recorded": "new.jsonl"}})
    else:
        rows = [
            {"id": name, "system": system, "dimension": "tone", "label": "held"}
            for name in ids
            for system in ("good", "logged")
        ]
        ample.write("labels.jsonl", rows)
        ample.configure(judges={"j1": {"recorded": "labels.jsonl"}})
    answer, usage = gate(ample, "good")
    assert (answer["verdict"], answer["proven"], answer["reserve_items"], usage.missing) == ("promote", False, 0, {})
    assert "in language=tr" in answer["claim"]
    assert gate(ample, "good")[1] is None
    ample.configure(gate=POLICY | {"delta_group": 0.2})
    assert gate(ample, "good")[0]["verdict"] == "inconclusive"


def test_a_recorded_file_with_rows_for_every_request_gives_a_proof(ample):
    ample.write("new.jsonl", [{"id": row["id"], "output": "good"} for row in drafter.requests(1500)])
    ample.configure(systems={"good": {"recorded": "new.jsonl"}})
    assert gate(ample, "good")[0]["claim"] == PROVEN


def test_a_baseline_that_can_no_longer_be_called_has_short_queues_and_nothing_missing(ample):
    past = ask(ample.project, "good", "also_good", None, None).baseline
    outputs.run(past, CallUsage())
    ample.configure(systems={"good": SYSTEMS["good"]})
    answer, _ = gate(ample, "good", past.system.system_id)
    assert (answer["verdict"], answer["proven"], answer["reserve_items"]) == ("promote", False, 0)
    assert "also_good can no longer be called" in answer["claim"]


def test_a_backfill_replays_a_verdict_that_rested_on_the_reserve(ample):
    assert gate(ample, "worse_beyond_the_core")[0]["verdict"] == "block"
    ample.configure(judges={"j2": {"python": "more:unsteady"}})
    work = Backfill(ample.project, judge_named(ample.project, "j2"))
    scoring.judge_trials(work.draws, work.judge, CallUsage())
    assert [verdict.would_be for verdict in work.summary().verdicts] == ["block"]


@pytest.mark.outside
def test_one_lucky_output_for_a_much_repeated_input_does_not_decide(tmp_path, monkeypatch):
    rows = [row | {"input": "hello"} if number % 5 < 2 else row for number, row in enumerate(drafter.requests(1500))]
    folder = with_core_listed(project(tmp_path / "project", rows, size=200, strata=[]), monkeypatch)
    answer, _ = gate(folder, "lucky_once")
    assert (answer["verdict"], answer["cells"][0]["change"]) == ("block", pytest.approx(-0.4, abs=0.05))


@pytest.mark.outside
def test_a_value_that_was_pooled_into_other_and_collapses_is_blocked(tmp_path, monkeypatch):
    rows = [
        row | {"language": f"l{number // 2 % 40}" if number % 2 else "en"}
        for number, row in enumerate(drafter.requests(4000))
    ]
    folder = project(tmp_path / "project", rows, size=200)
    pooled = "from items where stratum = 'language=other'"
    counts = f"select attributes->>'language' as language, count(*) as items {pooled} group by all order by 2, 1"
    rarest = folder.sql(counts)[0]
    assert rarest["items"] == 1
    monkeypatch.setenv("EVALPIPE_TEST_LANGUAGE", rarest["language"])
    answer, _ = gate(folder, "bad_in_one")
    assert (answer["verdict"], answer["reasons"][0]["group"]) == ("block", f"language={rarest['language']}")
    assert gate(folder, "good")[0]["proven"]


@pytest.mark.outside
def test_a_fall_in_one_long_session_neither_blocks_nor_passes(tmp_path, monkeypatch):
    in_session = {"session": "long", "language": "bot"}
    rows = [row | (in_session if number % 4 == 0 else {}) for number, row in enumerate(drafter.requests(400))]
    folder = drafter.write(Folder(tmp_path), rows, task_set={"size": 40, "sealed_fraction": 0}, systems=SYSTEMS)
    folder.configure(logs={"path": "logs/*.jsonl", "attributes": {"language": "language"}})
    folder.write("more.py", MORE)
    folder.json("freeze")
    monkeypatch.setenv("EVALPIPE_TEST_LANGUAGE", "bot")
    answer, _ = gate(folder, "bad_in_one")
    assert answer["verdict"] == "inconclusive"
    assert "a few sessions" in answer["reasons"][0]["message"]


@pytest.mark.outside
def test_copies_of_the_open_inputs_prove_nothing_about_the_sealed_ones(tmp_path):
    rows = [
        row | {"input": f"question {number % 30}", "language": "en"} for number, row in enumerate(drafter.requests(900))
    ]
    folder = project(tmp_path, rows, size=30, sealed_fraction=0.3)
    opened = {row["input"] for row in folder.sql("select input from items where subset = 'rotating'")}
    fitted = [{"id": row["id"], "output": "good" if row["input"] in opened else "bad"} for row in rows]
    folder.write("fitted.jsonl", fitted)
    folder.configure(systems={"fitted": {"recorded": "fitted.jsonl"}})
    answer, _ = gate(folder, "fitted")
    assert not answer["proven"]
    assert answer["cells"][0]["bound"] > 0.1
    overall = folder.json("gate", "fitted", "--release", "r1", status=1)["cells"][0]
    assert overall["change"] == pytest.approx(-0.3, abs=0.02)
    assert overall["bound"] >= 0.3


@pytest.mark.outside
@pytest.mark.parametrize(("every", "verdict"), [(1, "inconclusive"), (3, "promote")])
def test_a_recorded_file_that_lacks_the_rows_on_which_it_failed_proves_nothing(ample, every, verdict):
    core = {row["request_id"] for row in ample.sql("select request_id from items")}
    rows = enumerate(drafter.requests(1500))
    kept = [row["id"] for number, row in rows if row["id"] in core or (number % 5 and not number % every)]
    ample.write("new.jsonl", [{"id": name, "output": "good"} for name in kept])
    ample.configure(systems={"good": {"recorded": "new.jsonl"}})
    answer, _ = gate(ample, "good")
    assert (answer["verdict"], answer["proven"]) == (verdict, False)


@pytest.mark.outside
def test_the_overall_bound_allows_for_the_traffic_of_the_sealed_inputs(tmp_path):
    rows = drafter.requests(1500, language="en")
    rows += [row | {"input": f"faq {n % 30}"} for n, row in enumerate(drafter.requests(600, 1500, language="faq"))]
    folder = project(tmp_path, rows, size=100, sealed_fraction=0.3)
    folder.configure(gate=POLICY | {"delta": 0.005})
    answer, _ = gate(folder, "good")
    assert answer["verdict"] == "inconclusive"
    assert answer["cells"][0]["bound"] > 20 / len(rows), "one sealed question may be broken"


@pytest.mark.outside
def test_a_stratum_whose_logs_were_gone_before_the_draw_is_not_passed_over(tmp_path):
    folder = drafter.write(Folder(tmp_path), drafter.requests(200, language="en"))
    gone = folder.write("logs/second.jsonl", drafter.requests(50, 200, language="tr"))
    folder.json("ingest")
    gone.unlink()
    folder.json("freeze")
    answer, _ = gate(folder, "good")
    assert answer["verdict"] == "inconclusive"
    assert "language=tr, which is 20% of the traffic" in answer["reasons"][0]["message"]
