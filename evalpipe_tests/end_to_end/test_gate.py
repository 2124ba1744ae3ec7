import json
import shlex
import signal
import sys

import pytest

from evalpipe.cli import main
from evalpipe_tests import drafter
from evalpipe_tests.endpoint import NEVER, Endpoint, Reply, verdict

TUPLE = {"model", "prompt", "retrieval_snapshot", "tools", "decoding", "post_processing", "judge_version"}


def kinds(answer):
    return {reason["kind"] for reason in answer["reasons"]}


def judged_by(folder, endpoint, **options):
    folder.configure(judges={"j1": {"model": "openai/judge", "api_base": endpoint.openai} | options})


def test_an_equal_candidate_is_promoted_and_nothing_is_done_twice(frozen):
    first = frozen.json("gate", "good")
    assert (first["verdict"], first["task_set"], first["baseline"]["name"]) == ("promote", "v1", "logged")
    assert first["calls"] == {"system": 70, "judge": 140, "reused": 70}
    assert set(first["candidate"]["tuple"]) == TUPLE
    assert all(cell["bound"] > 0 for cell in first["cells"])

    again = frozen.shell("gate", "good", "--json", python=["-X", "importtime"])
    assert again.json == first | {"calls": {"system": 0, "judge": 0, "reused": 280}, "cost_usd": 0}
    assert [name for name in ("dagster", "botocore", "scipy.special", "pyarrow") if f" {name}." in again.err] == []
    assert frozen.sql("select count(*) as rows from decisions") == [{"rows": 1}]
    [score] = frozen.sql("from scores where system = 'good' limit 1")
    assert {name: score[name] for name in TUPLE} == first["candidate"]["tuple"]


def test_a_fall_in_one_small_stratum_blocks_though_the_mean_rises(frozen):
    answer = frozen.json("gate", "bad_in_turkish", "--baseline", "uneven", status=1)
    assert answer["cells"][0]["scope"] == "overall"
    assert answer["cells"][0]["change"] > 0.1
    assert [(one["kind"], one["dimension"], one["group"]) for one in answer["reasons"]] == [
        ("regression", "tone", "language=tr")
    ]

    printed = frozen.run("gate", "bad_in_turkish", "--baseline", "uneven").out
    assert printed.startswith("BLOCK  bad_in_turkish against uneven")
    assert "Worse than uneven on tone in language=tr (95%)." in printed
    worse = frozen.sql(shlex.split(printed.splitlines()[-1].partition("evalpipe sql")[2])[0])
    assert worse
    assert all(row["stratum"] == "language=tr" and row["output"].startswith("bad") for row in worse)

    power = frozen.json("power", "bad_in_turkish", "--baseline", "uneven", "--delta", "0.1")
    assert power["systems"] == ["uneven", "bad_in_turkish"]
    assert [cell["tolerance"] for cell in power["cells"]] == [0.1, 0.2, 0.2]
    assert power["proof"]["likely"]["pairs"] > 70


@pytest.mark.outside
def test_a_system_that_raises_is_blocked_and_no_judge_is_paid(frozen):
    ran = frozen.shell("gate", "raises", "--json")
    assert (ran.status, kinds(ran.json), ran.json["calls"]["judge"]) == (1, {"check"}, 0)
    assert "noise from the application" in ran.err
    assert "Traceback" not in ran.err
    assert "change systems.raises.version" in ran.json["notes"][-1]
    assert "systems.raises.version" in frozen.run("check", "raises").out
    assert frozen.sql("select verdict from decisions") == [{"verdict": "block"}]


@pytest.mark.outside
def test_a_system_that_ends_the_process_is_never_taken_for_a_promotion(frozen):
    frozen.write("leaving.py", "import os\ndef reply(item):\n    os._exit(0)\n")
    frozen.configure(systems={"v2": {"python": "leaving:reply", "version": "1"}})
    ran = frozen.shell("gate", "v2")
    assert (ran.status, "os._exit" in ran.err) == (2, True)


def test_an_unqualified_judge_neither_blocks_nor_promotes(frozen):
    frozen.configure(gate={})
    answer = frozen.json("gate", "bad_in_turkish", status=3)
    assert kinds(answer) == {"unqualified_judge"}
    assert answer["would_decide"] == {"tone": "block"}


def test_with_no_rubric_checks_and_budgets_decide(frozen):
    frozen.configure(rubric={}, gate={"baseline": "good", "p95_latency_ms": 200})
    assert kinds(frozen.json("gate", "logged", status=1)) == {"budget"}
    frozen.configure(gate={"baseline": "good", "cost_per_task_usd": 1})
    assert kinds(frozen.json("gate", "logged", status=3)) == {"missing"}
    frozen.configure(gate={"baseline": "good"})
    assert "no rubric" in " ".join(frozen.json("gate", "logged")["notes"])


@pytest.mark.outside
def test_judgments_that_fail_in_one_stratum_are_inconclusive_until_they_are_made(frozen):
    def script(request):
        return "I would rather not." if '"tr"' in request.text and "good reply" in request.text else verdict("held")

    with Endpoint(script) as endpoint:
        judged_by(frozen, endpoint)
        assert frozen.json("gate", "good", "--dry-run")["calls"] == {"system": 70, "judge": 140}
        assert not endpoint.requests
        answer = frozen.json("gate", "good", status=3)
        assert kinds(answer) == {"missing"}
        assert [(cell["items"], cell["total"]) for cell in answer["cells"]] == [(50, 70), (50, 50), (0, 20)]
        assert frozen.sql("select distinct score, reply from scores where label is null") == [
            {"score": None, "reply": "I would rather not."}
        ]
        endpoint.script = verdict("held")
        assert frozen.json("gate", "good")["calls"]["judge"] == 20
    assert frozen.sql("select count(*) as rows, count(score) as judged from scores") == [{"rows": 140, "judged": 140}]


def test_a_killed_gate_repeats_no_finished_call(frozen):
    with Endpoint(lambda request: verdict("held") if request.number < 50 else NEVER) as endpoint:
        judged_by(frozen, endpoint, concurrency=1, price={"input": 10, "output": 0})
        process = frozen.start("gate", "good")
        endpoint.wait_for(51)
        process.send_signal(signal.SIGKILL)
        process.communicate()
        endpoint.script = verdict("held")
        answer = frozen.json("gate", "good")
    assert (answer["calls"]["system"], answer["calls"]["judge"]) == (0, 90)
    assert answer["cost_usd"] == pytest.approx(140 * 100 * 10 / 1e6)


def test_a_refused_key_stops_the_gate_with_no_decision(frozen):
    with Endpoint(Reply("no", status=401)) as endpoint:
        judged_by(frozen, endpoint, api_key_env="PATH")
        ran = frozen.run("gate", "good", "--json")
    assert ran.status == 2
    assert "PATH" in ran.json["error"]
    assert not frozen.sql("from decisions")


@pytest.mark.outside
def test_a_runner_with_the_store_alone_gates_and_pays_for_nothing_twice(frozen, tmp_path):
    frozen.json("score", "good")
    runner = frozen.copy_to(tmp_path / "runner", without=["logs", ".evalpipe", "evalpipe.key", "sealed"])
    assert runner.json("gate", "also_good", "--baseline", "good")["calls"] == {"system": 70, "judge": 70, "reused": 140}


@pytest.mark.outside
def test_rewording_one_dimension_voids_only_its_judgments_and_when_is_not_missing(frozen):
    turkish = drafter.TONE | {"when": "language = 'tr'"}
    frozen.configure(rubric={"tone": drafter.TONE, "formal": turkish})
    scored = frozen.json("score", "uneven")
    assert scored["calls"]["judge"] == 90
    cells = {(cell["dimension"], cell["group"]): cell for cell in scored["cells"]}
    english, tr = cells["tone", "language=en"], cells["tone", "language=tr"]
    assert cells["tone", None]["score"] == pytest.approx(english["score"] * 363 / 400 + tr["score"] * 37 / 400)
    assert (cells["formal", None]["items"], cells["formal", None]["total"]) == (20, 20)

    frozen.configure(rubric={"tone": drafter.TONE, "formal": turkish | {"question": "Is it formal?"}})
    (frozen.root / ".evalpipe").rename(frozen.root / "discarded")
    assert frozen.json("score", "uneven")["calls"] == {"system": 0, "judge": 20, "reused": 140}


@pytest.mark.outside
def test_requests_that_failed_in_production_are_no_missing_evidence(folder):
    drafter.write(folder, drafter.requests(300) + drafter.requests(100, start=300, output=None, error="timeout"))
    folder.configure(task_set={"size": 100, "strata": ["language"], "reserve": 0})
    folder.json("freeze")
    answer = folder.json("gate", "good")
    assert "left out" in answer["notes"][0]
    assert answer["cells"][0]["items"] == answer["cells"][0]["total"] < 65


def test_a_recorded_system_with_too_few_rows_is_never_promoted(frozen):
    frozen.write("v5.jsonl", [{"id": row["id"], "output": "good"} for row in drafter.requests(300)])
    frozen.configure(systems={"v5": {"recorded": "v5.jsonl"}})
    assert kinds(frozen.json("gate", "v5", status=3)) == {"missing"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["gate", "god"], "Did you mean good?"),
        (["gate", "good", "--baseline", "good"], "same system"),
        (["gate", "good", "--release", ""], "tag is empty"),
        (["score", "good", "--judge", "j2"], "no judge"),
        (["sql", "from scors"], "scores"),
        (["sql", "drop view scores"], "read-only"),
    ],
)
def test_a_mistake_is_status_two_with_its_fix(frozen_once, arguments, words):
    assert words in frozen_once.error(*arguments)


def test_a_mistake_in_the_arguments_is_one_json_object_too(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["evalpipe", "gate", "good", "--basline", "v1", "--json"])
    monkeypatch.setattr("sys.excepthook", sys.excepthook)
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "--basline" in json.loads(capsys.readouterr().out)["error"]


def test_without_a_set_score_and_gate_name_freeze(folder):
    drafter.write(folder)
    assert "evalpipe freeze" in folder.error("score", "good")
    assert "evalpipe freeze" in folder.error("gate", "good")
    assert not (folder.root / "store").exists()


def test_a_wrong_condition_is_found_before_any_call(frozen):
    frozen.configure(rubric={"tone": drafter.TONE | {"when": "langauge = 'tr'"}})
    assert "language" in frozen.error("gate", "good")
    assert json.dumps(frozen.sql("select distinct name from systems")) == '[{"name": "logged"}]'
