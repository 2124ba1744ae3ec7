import json

import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.checks.run import check_results
from evalpipe.systems.run import outputs, trials
from evalpipe.tasksets.run import task_sets
from evalpipe.testing import assert_output_passes, assert_system_passes
from evalpipe_tests.endpoint import Endpoint, Reply
from evalpipe_tests.folders import Folder

IDS = [f"r{number}" for number in range(12)]


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("checks"))
    folder.write("logs.jsonl", [{"id": name, "input": f"question {name}"} for name in IDS])
    folder.write("some.jsonl", [{"id": name, "output": "Yes."} for name in IDS[:6]])
    folder.write("echo.jsonl", [{"id": name, "output": f"question {name}"} for name in IDS])
    systems = {name: {"recorded": f"{name}.jsonl"} for name in ("some", "echo")}
    folder.configure(logs="logs.jsonl", systems=systems, checks=[{"equals": "Yes.", "name": "says-yes.v1"}])
    folder.configure(task_set={"min_per_group": 0})
    folder.json("freeze")
    return folder


@pytest.fixture
def folder(frozen, tmp_path):
    return frozen.copy_to(tmp_path)


def test_missing_outputs_are_never_a_pass(folder):
    assert folder.json("check", "some", status=3)["result"] == "incomplete"
    with pytest.raises(AssertionError, match="an output for only"):
        assert_system_passes("some", project=folder.root)


def test_a_sealed_failure_counts_and_its_text_stays_in_the_sealed_store(folder):
    task_set = task_sets.load(folder.project, unsealed=True)
    trial = trials.trial_of(task_set, "echo")
    summaries = check_results.run(trial, outputs.run(trial, CallUsage()))
    sealed = [f'{item.input}"' for item in task_set.items if item.subset == "sealed"]
    shown = json.dumps([summaries[1].examples, folder.sql("select detail from check_results")]).replace("\\", "")
    assert summaries[1].failed == len(IDS)
    assert sealed
    assert not any(text in shown for text in sealed)
    assert shown.count("found") == 3 + len(IDS) - len(sealed)
    details = check_results.load(trial, outputs.load(trial))["detail"].drop_nulls()
    assert all(any(text in detail for detail in details) for text in sealed)


def test_a_providers_finish_reason_reaches_the_check(folder):
    with Endpoint(lambda request: Reply("Yes.", finish_reason="length" if request.number else "stop")) as endpoint:
        folder.configure(systems={"m": {"model": "openai/any", "api_base": endpoint.openai}}, checks=["no_truncation"])
        result = folder.json("check", "m", status=1)
    assert result["checks"][1]["failed"] == result["items"] - 1
    assert 'found the finish reason "length"' in result["checks"][1]["examples"][0]


def test_the_applications_own_suite_can_check_one_output(tmp_path):
    folder = Folder(tmp_path)
    folder.configure(checks=["no_pii", {"contains": "{{ reference }}"}, {"length": 5, "warn": True}])
    given = {"input": "I am jo@mail.example", "reference": "jo@mail.example", "project": folder.root}
    assert_output_passes("We wrote to jo@mail.example.", **given)
    with pytest.raises(AssertionError, match=r"(?s)no_pii failed.*contains failed.*expected the output to contain"):
        assert_output_passes("We wrote to al@mail.example.", **given)
    folder.configure(checks=[{"no_pii": "help@shop.example"}, {"contains": "help@shop.example"}])
    assert_output_passes("Write to help@shop.example.", project=folder.root)
