import json

import pytest

from evalpipe_tests.drafter import TONE


def expected(shared_data, name):
    return json.loads((shared_data / name / "expected.json").read_bytes())


def of_file(folder, *arguments):
    return folder.json("agreement", *map(str, arguments))["dimensions"]


def annotation(person, label, **more):
    return {
        "completed_by": person,
        "result": [{"type": "choices", "from_name": "tone", "value": {"choices": [label]}}],
        **more,
    }


def test_96_of_120_agreed_with_both_passing_70_percent_is_a_kappa_of_052(folder):
    pairs = [("pass", "pass")] * 72 + [("pass", "fail"), ("fail", "pass")] * 12 + [("fail", "fail")] * 24
    rows = "".join(f"{n},a,{a}\n{n},b,{b.upper()}\n{n},c,N/A\n" for n, (a, b) in enumerate(pairs))
    folder.write("l.csv", f"id,rater,tone\n{rows}72,gold,pass\n")
    tone = of_file(folder, "l.csv")["tone"]
    assert (tone["items"], round(tone["kappa"], 2), tone["agreed"]) == (120, 0.52, False)
    assert tone["interval"] == pytest.approx([0.35, 0.68], abs=0.015)
    assert (tone["pairs"][0]["observed"], tone["confusion"]) == (0.8, [[24, 12], [12, 72]])
    assert (tone["adjudicated"], len(tone["disagreements"])) == (1, 23)
    assert "the line between fail and pass" in folder.run("agreement", "l.csv").out
    assert [path.name for path in folder.root.iterdir()] == ["l.csv"]


def test_an_undefined_kappa_is_shown_as_undefined(folder):
    folder.write("l.jsonl", [{"id": n, "rater": rater, "tone": "held"} for n in range(60) for rater in "ab"])
    tone = of_file(folder, "l.jsonl")["tone"]
    assert (tone["kappa"], tone["alpha"], tone["interval"], tone["agreed"]) == (None, None, None, False)
    assert "undefined" in folder.run("agreement", "l.jsonl").out


def test_spelling_and_remarks_change_nothing_and_a_word_among_numbers_is_an_error(folder):
    folder.write(
        "l.csv", "id;rater;tone;stars;Notes\n1;a;Held.;4,0;Hm\n1;b;ｈｅｌｄ;４;\n2;a;broken;10;\n2;b;broken;10;\n"
    )
    found = of_file(folder, "l.csv")
    assert {name: (one["labels"], one["kappa"]) for name, one in found.items()} == {
        "tone": (["broken", "held"], 1),
        "stars": (["4", "10"], 1),
    }
    folder.write("l.csv", "id,rater,stars\n1,a,4\n1,b,#REF!\n2,a,3\n2,b,3\n")
    assert 'l.csv, row 3: "#ref!" is not a number' in folder.error("agreement", "l.csv")


def test_label_studio_gives_raters_and_gold_and_no_cancelled_label(folder):
    one, two = {"id": 1, "email": "one@example.com"}, 2
    tasks = [
        [annotation(one, "held", ground_truth=True), annotation(two, "broken")],
        [annotation(one, "broken"), annotation(two, "broken"), annotation(3, "held", was_cancelled=True)],
    ]
    folder.write("export.json", json.dumps([{"id": n, "data": {}, "annotations": own} for n, own in enumerate(tasks)]))
    tone = of_file(folder, "export.json")["tone"]
    assert (tone["raters"], tone["items"], tone["adjudicated"]) == (["annotator-1", "annotator-2"], 2, 1)
    folder.configure(rubric={"tone": TONE}, labels="export.json")
    assert "export.json, row 1: the task's data has no id" in folder.error("agreement")


def test_a_real_label_studio_export_is_read(folder, shared_data):
    found = of_file(folder, shared_data / "log_formats/label_studio/labeled_results.json")
    assert "product inquiry" in found["turn1_user_intent"]["labels"]
    assert {one["kappa"] for one in found.values()} == {None}


@pytest.mark.outside
def test_the_recipes_alphas_are_the_published_ones(folder, shared_data):
    alphas = expected(shared_data, "recipes")["ordinal_alpha"]
    mapping = ["--field", "id=recipeid || condition", "--field", "rater=participant"]
    found = of_file(folder, shared_data / "recipes/ratings.csv", *mapping)
    assert {name: found[name]["alpha"] for name in alphas} == pytest.approx(alphas)
    assert "--field id=COLUMN" in folder.error("agreement", str(shared_data / "recipes/ratings.csv"))


def test_hannas_raters_are_not_agreed(folder, shared_data):
    found = of_file(folder, shared_data / "hanna/labels.csv")
    for name, known in expected(shared_data, "hanna")["agreement"].items():
        assert (found[name]["items"], found[name]["agreed"]) == (1056, False)
        assert found[name]["kappa"] == pytest.approx(known["mean_pairwise"]["quadratic"])
        assert found[name]["alpha"] == pytest.approx(known["krippendorff"]["ordinal"])
        assert [pair["cohen"] for pair in found[name]["pairs"]] == pytest.approx(
            [p["cohen"] for p in known["pairs"].values()]
        )


@pytest.mark.outside
def test_pandalms_raters_agree_and_gpt_35_is_not_qualified(folder, shared_data):
    data = shared_data / "pandalm"
    alone = of_file(folder, data / "labels.csv")["preference"]
    assert [round(pair["cohen"], 2) for pair in alone["pairs"]] == [0.85, 0.88, 0.86]
    assert alone["alpha"] == pytest.approx(expected(shared_data, "pandalm")["human"]["krippendorff"]["nominal"])

    pairs = json.loads((data / "testset-v1.json").read_bytes())
    folder.write(
        "log.jsonl",
        [
            {"id": one["idx"], "input": f"{one['instruction']} {one['input']}.", "output": "Two answers."}
            for one in pairs
        ],
    )
    names = {"1": "first", "2": "second", "tie": "tie"}
    verdicts = json.loads((data / "gpt-3.5-turbo-testset-v1.json").read_bytes())
    folder.write(
        "gpt.jsonl", [{"id": one["idx"], "preference": names.get(str(one["gpt_result"]).lower())} for one in verdicts]
    )
    anchors = {"first": "The first is better.", "tie": "Neither is.", "second": "The second is better."}
    folder.configure(
        logs={"path": "log.jsonl"},
        rubric={"preference": {"question": "Which answer is better?", "anchors": anchors}},
        judges={"gpt": {"recorded": "gpt.jsonl"}},
        labels=str(data / "labels.csv"),
    )
    found = folder.json("qualify", "gpt")["dimensions"]["preference"]
    assert (found["items"], found["judged"], found["agreed"], found["qualified"]) == (999, 974, True, False)
    assert [fault["kind"] for fault in found["faults"]] == ["judge_disagrees"]
    accuracy = expected(shared_data, "pandalm")["gpt35_vs_gold_on_974_readable"]["accuracy"]
    assert 1 - found["mistakes"] / 974 == pytest.approx(accuracy)
    assert {found["probes"][name]["status"] for name in ("verbosity", "consistency", "order")} == {"not_run"}
