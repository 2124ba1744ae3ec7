import csv
import json
import re

import pytest

from evalpipe_tests import drafter, rating
from evalpipe_tests.calling import TONE, model_at
from evalpipe_tests.endpoint import Endpoint, verdict
from evalpipe_tests.folders import Folder

APP = """
def wordy(item):
    number = int(item.input.split()[1])
    return "Same." if number % 10 == 0 else "Hello, you." if number % 4 else "Hi."

def plain(item):
    return "Same." if int(item.input.split()[1]) % 10 == 0 else "Hello."

def first(item, first, second, dimension):
    return "first"

def longer(item, first, second, dimension):
    return "first" if len(first) > len(second) else "second"

def fair(item, first, second, dimension):
    one, other = (("Hello" in text) + ("you." in text[:11]) for text in (first, second))
    return "tie" if one == other else "first" if one > other else "second"

def label(item, output, dimension):
    return "held" if "Hello, you" in output else "slips"
"""
HEADER = "id,winner_original_order,winner_swapped_order\n"


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("frozen"))
    folder.write("app.py", APP)
    folder.write("logs.jsonl", [{"id": f"r{n}", "input": f"note {n}", "language": "ab"[n % 3 > 0]} for n in range(100)])
    folder.configure(
        logs="logs.jsonl",
        task_set={"size": 100, "strata": ["language"], "sealed_fraction": 0.2},
        rubric={"tone": TONE},
        systems={name: {"python": f"app:{name}", "version": "1"} for name in ("wordy", "plain")},
        judges={name: {"python": f"app:{name}", "pairwise": True} for name in ("first", "longer", "fair")}
        | {"label": {"python": "app:label"}},
    )
    folder.json("freeze")
    return folder


@pytest.fixture
def project(frozen, tmp_path):
    return frozen.copy_to(tmp_path / "copy")


def kinds(result):
    return [bias["kind"] for bias in result["dimensions"]["tone"]["judge"]["biases"]]


def open_requests(folder):
    return [row["request_id"] for row in folder.sql("select request_id from items where subset = 'rotating'")]


@pytest.mark.outside
def test_planted_judges_are_named_and_a_fair_one_is_not(project):
    first, longer, fair = (project.json("compare", "wordy", "plain", "--judge", j) for j in ("first", "longer", "fair"))
    assert (kinds(first), kinds(longer), kinds(fair)) == (["prefers_first"], ["prefers_longer"], [])
    assert [one["dimensions"]["tone"]["winner"] for one in (first, longer, fair)] == [None, None, "wordy"]
    assert first["dimensions"]["tone"]["judge"]["inconsistency_rate"] == 1
    # The same verdicts on the pairs: only padding tells the two judges apart.
    assert longer["cells"] == fair["cells"]
    assert "padded with empty words" in project.run("compare", "wordy", "plain", "--judge", "longer").out
    flipped = project.json("compare", "plain", "wordy", "--judge", "fair")
    assert flipped["calls"]["judge"] == 0
    assert flipped["cells"][0]["win_rate"] == pytest.approx(1 - fair["cells"][0]["win_rate"])
    assert "is pairwise" in project.error("score", "plain", "--judge", "fair")


@pytest.mark.outside
def test_a_model_sees_each_differing_open_pair_in_both_orders_and_is_asked_again_only_for_what_is_missing(project):
    numbers = [int(request[1:]) for request in open_requests(project)]
    differing = [number for number in numbers if number % 10]
    unreadable = f"note {differing[0]}\n"
    with Endpoint(lambda request: "Both are nice." if unreadable in request.text else verdict("tie")) as endpoint:
        project.configure(judges={"m": model_at(endpoint)}, rubric={})
        planned = project.json("compare", "wordy", "plain", "--dry-run")
        assert (planned["calls"]["system"], endpoint.requests) == (2 * len(numbers), [])
        result = project.json("compare", "wordy", "plain")
        shown = {
            re.search(r"note (\d+).*<output_first>\n(.*?)\n", one.text, re.DOTALL).groups() for one in endpoint.requests
        }
        assert sorted(int(number) for number, _ in shown) == sorted(differing * 2)
        assert result["calls"]["judge"] == 2 * len(differing)
        outcomes = result["cells"][0]["outcomes"]
        assert (outcomes["identical"], outcomes["missing"]) == (len(numbers) - len(differing), 1)
        assert result["dimensions"]["preference"]["judge"]["consistent"] == len(differing) - 1

        endpoint.script = verdict("tie")
        assert project.json("compare", "wordy", "plain", "--dry-run")["calls"]["judge"] == 2
        assert project.json("compare", "wordy", "plain")["calls"]["judge"] == 2
    stored = project.sql("select choice, count(*) as n from pairwise_verdicts group by 1")
    assert stored == [{"choice": "tie", "n": 2 * len(differing)}]


def test_recorded_verdicts_and_a_judge_of_single_outputs_serve_too(project):
    orders = [("wordy", "plain"), ("plain", "wordy")]
    rows = [
        {"id": f"r{n}", "first": one, "second": other, "winner": "plain"} for n in range(100) for one, other in orders
    ]
    project.write("verdicts.jsonl", rows)
    project.configure(judges={"file": {"recorded": "verdicts.jsonl", "pairwise": True}, "j": {"python": "app:label"}})
    recorded, labelled = (project.json("compare", "wordy", "plain", *more) for more in ([], ["--judge", "j"]))
    assert [one["dimensions"]["tone"]["winner"] for one in (recorded, labelled)] == ["plain", "wordy"]
    assert recorded["cells"][0]["total"] == len(open_requests(project)) < 100
    assert labelled["dimensions"]["tone"]["judge"] is None


def test_score_corrects_the_judge_by_peoples_labels_and_gold_outranks_raters(project):
    given = (("a", "held"), ("b", "held"), ("gold", "broken"))
    rows = [f"{request},plain,{rater},{label}\n" for request in open_requests(project)[::2] for rater, label in given]
    project.write("labels/given.csv", "id,system,rater,tone\n" + "".join(rows))
    result = project.json("score", "plain")
    cell = result["cells"][0]
    assert (cell["score"], cell["corrected"]["score"], cell["corrected"]["labels"]) == (0.5, 0, len(rows) // 3)
    assert "assumed to have been picked at random" in project.run("score", "plain").out


def test_score_corrects_the_judge_by_a_filled_in_sheet(project):
    before = project.json("score", "wordy")["cells"][0]
    project.json("labels", "export", "--rater", "a", "--size", "30")
    [sheet] = project.root.glob("labels/*.csv")
    rows = csv.DictReader(sheet.read_text(encoding="utf-8-sig").splitlines(keepends=True))
    # Whatever the judge puts in the middle, this rater puts at the bottom.
    filled = [f"{row['id']},a,{'held' if 'Hello' in row['output'] else 'broken'}\n" for row in rows]
    sheet.write_text("id,rater,tone\n" + "".join(filled))
    result = project.json("score", "wordy")
    assert result["corrections"]["tone"] == {"labels": 30, "chosen": "sheet", "notes": []}
    assert before["corrected"] is None
    assert result["cells"][0]["corrected"]["score"] == pytest.approx(2 * before["score"] - 1)


@pytest.mark.parametrize("judge", ["GPT-4", "ChatGPT", "LLaMA2"])
def test_llmbars_consistency_counts_need_no_project(folder, shared_data, judge):
    expected = json.loads((shared_data / "llmbar/expected.json").read_bytes())[judge]["ALL_pooled"]
    result = folder.json("compare", "1", "2", "--verdicts", str(shared_data / "llmbar/verdicts.csv"), "--judge", judge)
    conduct, cell = result["dimensions"]["preference"]["judge"], result["cells"][0]
    found = cell["total"], conduct["consistent"], cell["outcomes"]["missing"]
    assert found == (expected["n"], expected["consistent_valid"], expected["null_verdicts"])
    assert all(conduct[key] == expected[key] for key in ("always_first", "always_second"))
    assert [bias["kind"] for bias in conduct["biases"]] == ([] if judge == "GPT-4" else ["prefers_first"])
    assert not list(folder.root.iterdir())


def test_two_unreadable_verdicts_on_one_pair_are_missing_and_not_consistent(folder):
    folder.write("v.csv", HEADER + "p,,\nq,n/a,n/a\nr,new,\ns,new,NEW\nt,tie,tie\nu,tie,old\n")
    result = folder.json("compare", "new", "old", "--verdicts", "v.csv")
    outcomes = {name: count for name, count in result["cells"][0]["outcomes"].items() if count}
    assert outcomes == {"missing": 3, "a": 1, "tie": 1, "inconsistent": 1}
    assert result["dimensions"]["preference"]["judge"]["consistent"] == 2


@pytest.mark.parametrize(
    ("table", "said"),
    [
        (HEADER + "p,new,new\np,new,old\n", "v.csv, row 2 and v.csv, row 3"),
        (HEADER + "p,1,2\n", 'v.csv, row 2: winner_original_order is "1"'),
        (HEADER + ",new,new\n", "row 2 has no id"),
        ("id,winner\np,new\n", "is not a table of pairwise verdicts"),
        ("id,first,second,winner\np,v1,v2,v1\n", "It compares v1 and v2"),
        ("id,first,second,winner\np,new,,new\n", "which system was first"),
        (f"judge,{HEADER}x,p,new,new\ny,p,old,old\n", "Pass --judge, with x or y"),
    ],
)
def test_a_bad_table_of_verdicts_is_refused_with_its_place(folder, table, said):
    folder.write("v.csv", table)
    assert said in folder.error("compare", "new", "old", "--verdicts", "v.csv")


@pytest.mark.outside
def test_a_judge_that_failed_to_qualify_names_no_winner(folder):
    rating.write(folder).json("freeze")
    folder.write("app.py", f"{drafter.APP}{rating.JUDGES}\ndef curt(item): return 'bad'")
    folder.configure(systems={"good": {"python": "app:good"}, "curt": {"python": "app:curt"}})
    folder.write(
        "labels/first.csv", rating.table().replace("held", "?").replace("broken", "held").replace("?", "broken")
    )
    assert folder.json("compare", "good", "curt")["dimensions"]["tone"]["winner"] == "good"
    assert not folder.json("qualify")["qualified"]
    tone = folder.json("compare", "good", "curt")["dimensions"]["tone"]
    assert (tone["winner"], "good leads, but the judge failed to qualify" in tone["why"]) == (None, True)
