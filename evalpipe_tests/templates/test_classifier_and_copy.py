"""Each tour is run once. The classifier's folder then serves for what a user would do next."""

import csv
import json
import shutil
from datetime import datetime, timedelta

import numpy as np
import pytest
from sklearn import metrics

from evalpipe.errors import EvalpipeError
from evalpipe.gate.run import scoring
from evalpipe.gate.run.gate_requests import ask
from evalpipe.results import as_json
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.run import outcomes, task_sets
from evalpipe.templates.classifier.project.app import fraud
from evalpipe_tests import gating
from evalpipe_tests.folders import Folder

pytestmark = pytest.mark.outside

FRAUD = {
    "outcome": "charged_back_at is not null",
    "outcome_at": "charged_back_at",
    "wait_days": 30,
    "costs": {"miss": 150, "false_alarm": 3},
}


def tour(folder, name):
    return [step["result"] for step in folder.json("demo", str(folder.root), "--template", name)["steps"]]


@pytest.fixture(scope="module")
def toured(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("classifier"))
    return folder, tour(folder, "classifier")


@pytest.fixture
def payments(toured, tmp_path):
    return toured[0].copy_to(tmp_path, without=[".evalpipe", "churn"])


@pytest.fixture
def churn(toured, tmp_path):
    return Folder(toured[0].root / "churn").copy_to(tmp_path, without=[".evalpipe"])


def gate(folder, candidate, tag=None):
    """The steps of `gate`, without the second that Dagster takes."""
    request = ask(folder.project, candidate, None, None, tag)
    if answer := gating.stored(request):
        return answer
    scoring.validate(request.candidate)
    outcomes.run(folder.project)
    return gating.decide(request)


def table(folder, name):
    return list(csv.DictReader((folder.root / name).read_text().splitlines()))


def test_the_classifier_tour_decides_on_cost_with_no_judge(toured):
    folder, (_, score, worse, release, _, renewals) = toured
    assert [one["verdict"] for one in (worse, release, renewals)] == ["block", "promote", "promote"]
    assert (worse["judge"], worse["reasons"][0]["dimension"]) == (None, "cost")
    assert worse["predictions"]["baseline"]["threshold"] == score["predictions"]["threshold"]
    assert release["predictions"]["confirmation"]["confirmed"]
    assert "per 1,000 requests overall" in folder.run("gate", "v3").out
    assert "Calibration" in folder.run("score", "v1").out


def test_power_states_the_rise_in_cost_that_the_gate_states(toured):
    folder, (_, _, worse, *_) = toured
    cells = folder.json("power", worse["candidate"]["name"], "--baseline", worse["baseline"]["name"])["cells"]
    assert [cell["detectable"] for cell in cells] == [cell["detectable"] for cell in worse["cells"]]
    assert cells[0]["delta"] == pytest.approx(0.1 * worse["cells"][0]["stake"])


def test_figures_match_scikit_learn_and_hold_the_whole_population(payments):
    payments.configure(predictions=FRAUD | {"threshold": 0.02})
    score = as_json(scoring.summary(trial_of(task_sets.load(payments.project), "v1"), None))
    overall, charged_back = score["cells"][0], {row["id"] for row in table(payments, "outcomes/chargebacks.csv")}
    ours = [overall["precision"], overall["recall"], overall["cost"]]
    ours += [score["predictions"]["probabilities"][name] for name in ("average_precision", "brier_score")]

    def figures(ids, inputs, weights=None):
        truth, scores = [one in charged_back for one in ids], np.array([fraud.v1({"input": one}) for one in inputs])
        _, false_alarms, misses, _ = metrics.confusion_matrix(
            truth, scores >= 0.02, sample_weight=weights, normalize="all"
        ).ravel()
        return [
            metrics.precision_score(truth, scores >= 0.02, sample_weight=weights),
            metrics.recall_score(truth, scores >= 0.02, sample_weight=weights),
            1000 * (150 * misses + 3 * false_alarms),
            metrics.average_precision_score(truth, scores, sample_weight=weights),
            metrics.brier_score_loss(truth, scores, sample_weight=weights),
        ]

    items = task_sets.load(payments.project).items
    sampled = figures(*zip(*((item.request_id, item.input, item.weight) for item in items), strict=True))
    assert [figure["value"] for figure in ours] == pytest.approx(sampled)
    cut = (datetime.fromisoformat(score["predictions"]["known_until"]) - timedelta(days=30)).isoformat()
    mature = [row for row in table(payments, "logs/payments.csv") if row["timestamp"] <= cut]
    inputs = [json.dumps({name: float(row[name]) for name in ("amount", "account_days")}) for row in mature]
    for figure, true in zip(ours, figures([row["payment_id"] for row in mature], inputs), strict=True):
        assert figure["interval"][0] <= true <= figure["interval"][1]


def test_no_system_is_shown_an_outcome_and_no_table_a_sealed_one(payments):
    items = task_sets.load(payments.project, unsealed=True).items
    assert {name for item in items for name in item.attributes} == {"channel"}
    listed = payments.sql("select distinct stratum from stored.items where subset = 'sealed' order by 1")
    assert listed == [{"stratum": "channel=app"}, {"stratum": "channel=web"}]
    shown = {row["request_id"] for row in payments.sql("from outcomes")}
    assert shown == {item.request_id for item in items if item.subset == "rotating" and "positive" in item.stratum}


@pytest.mark.parametrize("column", ["charged_back_at", "reason"])
def test_a_column_that_comes_with_the_outcome_cannot_be_an_attribute(payments, column):
    payments.write("outcomes/more.csv", "id,charged_back_at,reason\np00001,2025-01-20,stolen\n")
    logs = payments.project.config.logs.model_dump()
    payments.configure(logs=json.loads(json.dumps(logs | {"attributes": {"hint": f"{column} is null"}})))
    with pytest.raises(EvalpipeError, match=f'logs.attributes.hint reads "{column}"'):
        gate(payments, "v3")


def test_a_positive_that_came_early_is_pending_like_any_other(payments):
    payments.configure(predictions=FRAUD | {"wait_days": 90})
    task_set = task_sets.load(payments.project)
    found = outcomes.of_items(task_set, payments.project.config.predictions)
    paid_at = {row["payment_id"]: row["timestamp"] for row in table(payments, "logs/payments.csv")}
    cut = (found.known_until - timedelta(days=90)).isoformat()
    young = [item for item in task_set.items if paid_at[item.request_id] > cut]
    assert any("positive" in item.stratum for item in young)
    assert {item.item_id for item in young} == {one for one, outcome in found.by_item.items() if outcome == "pending"}


def test_later_outcomes_count_and_outlive_their_files(toured, churn):
    before = toured[1][-1]["predictions"]["outcomes"]
    (churn.root / "outcomes/renewals.csv").unlink()
    shutil.move(churn.root / "next_month.csv", churn.root / "outcomes")
    later = gate(churn, "v2")
    after = later["predictions"]["outcomes"]
    assert (before["pending"] > 50, after["pending"], after["unknown"]) == (True, 0, 0)
    assert after["positive"] > before["positive"]
    for name in ("logs", "outcomes"):
        shutil.rmtree(churn.root / name)
    churn.configure(gate={"baseline": "v1", "delta": 0.5})
    assert gate(churn, "v2")["predictions"]["outcomes"] == after


def test_what_is_no_class_or_probability_fails_a_check(churn):
    churn.write("odd.py", "def v9(item):\n    return 87 if '\"tickets\":5' in item.input else 0.01\n")
    churn.configure(
        systems={"v1": {"python": "retention:v1", "version": "1"}, "v9": {"python": "odd:v9", "version": "1"}}
    )
    answer = gate(churn, "v9")
    assert (answer["verdict"], answer["cells"], answer["predictions"]) == ("block", [], None)
    assert '"churn", "stay" or a probability from 0 to 1; found "87"' in answer["reasons"][0]["message"]
    overall = as_json(scoring.summary(trial_of(task_sets.load(churn.project), "v9"), None))["cells"][0]
    assert overall["items"] < overall["total"]


def test_the_floor_is_compared_on_cost_too(payments):
    payments.configure(gate={"baseline": "v3", "floor": "v2"})
    answer = gate(payments, "v1")
    assert answer["verdict"] == "block"
    assert answer["reasons"][0]["message"].startswith("cost, against the floor v2, rose from")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("id,churned,decided_on\na00001,perhaps,2025-02-01\n", "must be true or false for each row"),
        ("id,left,decided_on\na00001,true,2025-02-01\n", 'has no column "churned"'),
        ("id,churned,decided_on\nsomeone,true,2025-02-01\n", "is a logged request's"),
        ("id,churned,decided_on\na00001,true,2025-05-01\n", r"write coalesce\(churned, false\)"),
    ],
)
def test_outcomes_that_cannot_be_used_are_an_error(churn, rows, message):
    shutil.rmtree(churn.root / "store/outcomes")
    churn.write("outcomes/renewals.csv", rows)
    with pytest.raises(EvalpipeError, match=message):
        gate(churn, "v2")


def test_raters_agree_on_the_second_wording_of_atmosphere_and_not_the_first(folder):
    _, first, second, decision, monitored = tour(folder, "copy")
    assert [one["dimensions"]["atmosphere"]["agreed"] for one in (first, second)] == [False, True]
    assert len(second["dimensions"]["atmosphere"]["wordings"]) == 2
    [clicks, *_] = monitored["online"]["comparison"]["changes"]
    assert (clicks["metric"], clicks["finding"], monitored["alarms"]) == ("click_rate", "better", [])
    assert "v2 against v1: a win" in (folder.root / folder.json("report")["file"]).read_text(encoding="utf-8")
    assert (decision["verdict"], decision["would_decide"]) == ("promote", {})
