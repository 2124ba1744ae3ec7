"""Real input, read as it was published."""

import csv
import os

import pytest

from evalpipe_tests.simulations import banking_figures

pytestmark = pytest.mark.outside

DIMENSIONS = ("relevance", "coherence", "empathy", "surprise", "engagement", "complexity")
SCALE = {str(level): f"The crowd's rating was {level} of 5." for level in range(1, 6)}


def banking77(folder, shared_data, **task_set):
    logs = {"path": str(shared_data / "banking77/queries.csv"), "fields": {"input": "text"}}
    folder.configure(logs=logs | {"attributes": {"intent": "category"}}, task_set={"strata": ["intent"]} | task_set)
    return folder.json("freeze")


def test_banking77_is_frozen_by_intent_as_it_is(folder, shared_data):
    frozen = banking77(folder, shared_data)
    assert frozen["ingest"] == {"requests": 10003, "new": 10003, "duplicates": 0, "rejected": 0}
    assert frozen["subsets"] == {"rotating": 210, "sealed": 90, "adversarial": 0}
    assert all(stratum["open_items"] >= 20 for stratum in frozen["strata"])
    assert "pooled as other; size 2200" in frozen["notes"][0]
    with (shared_data / "banking77/queries.csv").open(newline="") as file:
        published = {(row["text"], row["category"]) for row in csv.DictReader(file)}
    items = folder.sql("select input, attributes ->> 'intent' as intent from items where subset = 'rotating'")
    assert {(item["input"], item["intent"]) for item in items} <= published
    folder.configure(systems={"v1": {"model": "openai/any"}})
    assert "no baseline" in folder.error("gate", "v1")


def test_on_banking77_the_gate_agrees_with_the_true_accuracies_of_real_classifiers(folder, shared_data, tmp_path):
    accuracies = banking_figures.write_project(folder, shared_data / "banking77/queries.csv")
    assert accuracies["svm"] - accuracies["bayes"] > 0.05
    answers = banking_figures.gates(folder, tmp_path.parent / f"{tmp_path.name}-gated", seed=0)
    assert (answers["bayes", "svm"]["verdict"], answers["svm", "bayes"]["proven"]) == ("block", True)
    for (candidate, baseline), answer in answers.items():
        assert answer["cells"][0]["bound"] >= accuracies[baseline] - accuracies[candidate]


def test_hanna_blocks_hint_against_gpt2_on_coherence_and_not_the_reverse(folder, shared_data):
    with (shared_data / "hanna/labels.csv").open(newline="") as file:
        ratings = [row for row in csv.DictReader(file) if row["rater"] == "rater1"]
    folder.write("ratings.jsonl", ratings)
    prompts = sorted({row["id"] for row in ratings})
    folder.write("prompts.jsonl", [{"id": one, "input": f"prompt {one}"} for one in prompts])
    for name in ("hint", "gpt-2"):
        # The stories are not published with the ratings, so a stand-in names each.
        folder.write(f"{name}.jsonl", [{"id": one, "output": f"story by {name}"} for one in prompts])
    folder.configure(
        logs="prompts.jsonl",
        rubric={name: {"question": f"How is its {name}?", "anchors": SCALE, "worst": "1"} for name in DIMENSIONS},
        systems={name: {"recorded": f"{name}.jsonl"} for name in ("hint", "gpt-2")},
        judges={"crowd": {"recorded": "ratings.jsonl"}},
        gate={"require_qualified_judge": False},
    )
    folder.json("freeze")
    blocked = folder.json("gate", "hint", "--baseline", "gpt-2", status=1)
    assert ("regression", "coherence") in {(reason["kind"], reason["dimension"]) for reason in blocked["reasons"]}
    assert folder.json("gate", "gpt-2", "--baseline", "hint")["verdict"] == "promote"


@pytest.mark.skipif("EVALPIPE_TEST_API_BASE" not in os.environ, reason="set EVALPIPE_TEST_API_BASE to a local model")
def test_banking77_is_answered_and_judged_by_a_real_model(folder, shared_data):
    banking77(folder, shared_data, size=32, sealed_fraction=0, min_per_group=10)
    model = {
        "model": "openai/local",
        "api_base": os.environ["EVALPIPE_TEST_API_BASE"],
        "concurrency": 2,
        "timeout_s": 600,
    }
    folder.write("brief.txt", "You work for a bank. Answer the customer in one sentence.")
    folder.write("kind.txt", "You work for a bank. Say sorry, then answer in one sentence.\n\nCustomer: {{ input }}")
    anchors = {"no": "It is about something else.", "yes": "It is about what the customer asked."}
    folder.configure(
        systems={name: model | {"prompt": f"{name}.txt", "decoding": {"max_tokens": 24}} for name in ("brief", "kind")},
        judges={"local": model | {"decoding": {"temperature": 0, "max_tokens": 300}}},
        rubric={"on_topic": {"question": "Does the reply address the question?", "anchors": anchors}},
        gate={"baseline": "brief", "require_qualified_judge": False},
    )
    ran = folder.run("gate", "kind", "--json")
    print(folder.run("gate", "kind").out)
    assert ran.status == {"promote": 0, "block": 1, "inconclusive": 3}[ran.json["verdict"]]
    assert ran.json["calls"]["system"] == 64
    assert ran.json["cells"][0]["items"] >= 30
