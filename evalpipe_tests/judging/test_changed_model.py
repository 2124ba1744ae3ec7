"""A provider puts a lenient model behind the judge's name."""

import pytest

from evalpipe_tests import rating
from evalpipe_tests.endpoint import Endpoint, Reply, verdict

CHANGE = "has changed from may to june"


def strict(model):
    return lambda request: Reply(verdict("held" if "<output>\ngood" in request.text else "broken"), model=model)


def lenient(request):
    return Reply(verdict("held"), model="june")


@pytest.fixture
def endpoint():
    with Endpoint(strict("may")) as running:
        yield running


def judged_by(folder, endpoint, name="label", **more):
    folder.configure(judges={name: {"model": "openai/judge", "api_base": endpoint.openai} | more})


def models(folder):
    rows = folder.sql("select distinct judge_model from scores where score is not null order by 1")
    return [row["judge_model"] for row in rows]


@pytest.mark.outside
def test_judgments_of_two_models_are_never_paired_and_a_new_version_judges_afresh(frozen, endpoint):
    judged_by(frozen, endpoint, concurrency=2)
    frozen.json("score", "logged")
    endpoint.script = lenient
    changed = frozen.json("gate", "uneven", status=3)
    assert CHANGE in changed["reasons"][0]["message"]
    assert changed["cells"][0]["items"] == 0
    assert changed["calls"]["judge"] < 20
    assert models(frozen) == ["may"]

    endpoint.script = strict("june")
    judged_by(frozen, endpoint, version="2")
    assert frozen.json("gate", "good")["calls"]["judge"] == 140


@pytest.mark.outside
def test_a_qualification_does_not_pass_to_another_model_until_qualify_is_run_again(folder, endpoint):
    judged_by(rating.write(folder), endpoint)
    folder.json("freeze")
    folder.write("labels/first.csv", rating.table())
    before = folder.json("qualify")
    assert before["qualified"]
    endpoint.script = strict("june")
    assert CHANGE in folder.json("gate", "good", status=3)["reasons"][0]["message"]

    planned = folder.json("qualify", "--dry-run")["calls"]["judge"]
    after = folder.json("qualify")
    assert (after["qualified"], after["calls"]["judge"]) == (True, planned)
    assert planned == before["calls"]["judge"]
    assert folder.json("gate", "good")["judge"] == after["judge"] != before["judge"]
    assert models(folder) == ["june", "may"]
    assert folder.json("qualify")["calls"]["judge"] == 0
    assert folder.json("verify")["ok"]


@pytest.mark.outside
def test_a_passing_fallback_costs_only_the_calls_that_it_answered(frozen, endpoint):
    judged_by(frozen, endpoint)
    endpoint.script = lambda request: lenient(request) if request.number == 100 else strict("may")(request)
    # If the gap makes a cell want a further round, that round asks for it again. Otherwise the next run does.
    first = frozen.run("gate", "good", "--json").json
    assert first["verdict"] == "promote" or CHANGE in first["reasons"][0]["message"]
    assert frozen.json("gate", "good")["verdict"] == "promote"
    assert len(endpoint.requests) == len(frozen.sql("from stored.scores where score is not null")) + 1
    assert [row["model"] for row in frozen.sql("from judge_models order by created_at")] == ["may", "june", "may"]


@pytest.mark.outside
def test_judgments_that_name_no_model_stay_usable(frozen, endpoint):
    judged_by(frozen, endpoint)
    endpoint.script = Reply(json={"choices": [{"message": {"content": verdict("held")}}]})
    frozen.json("score", "logged")
    assert not frozen.project.store.files("judge_models")
    endpoint.script = strict("june")
    assert frozen.json("gate", "good")["calls"]["judge"] == 70
    assert models(frozen) == ["june", None]


@pytest.mark.outside
def test_a_change_is_seen_through_litellm(frozen, endpoint, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key-for-loopback")
    judged_by(frozen, endpoint, model="anthropic/judge", api_base=endpoint.url)
    frozen.json("score", "logged")
    endpoint.script = lenient
    assert CHANGE in frozen.json("gate", "uneven", status=3)["reasons"][0]["message"]
