import re

import pytest

from evalpipe import api
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import trial_of
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run import task_sets
from evalpipe_tests.calling import model_at, system_in
from evalpipe_tests.endpoint import Endpoint, Reply

pytestmark = pytest.mark.outside


def service_at(endpoint, **more):
    return {"http": {"url": endpoint.url, **more}, "version": "1", "retries": 0}


def test_a_fault_that_outlasts_the_retries_blocks_this_run_and_the_next_asks_for_those_items_alone(frozen):
    with Endpoint(lambda request: Reply(status=503) if request.number in (5, 6, 70) else "good") as endpoint:
        frozen.configure(systems={"v2": service_at(endpoint)})
        blocked = frozen.json("gate", "v2", status=1)
        assert "2 calls to v2 met a passing fault. The next run asks again." in blocked["notes"]
        assert frozen.json("gate", "v2", "--dry-run")["calls"]["system"] == 2
        assert frozen.json("gate", "v2", status=1)["calls"]["system"] == 2
        assert frozen.json("gate", "v2")["calls"]["system"] == 1
        assert frozen.json("gate", "v2")["calls"]["system"] == 0
    system_id = blocked["candidate"]["system_id"]
    stored = api.sql(f"select output, rerun from outputs where system_id = '{system_id}'", project=frozen.root)
    assert (set(stored["output"]), sorted(stored["rerun"])[-3:]) == ({"good"}, [0, 1, 2])


def test_a_baselines_passing_fault_is_asked_again_too(frozen):
    with Endpoint(lambda request: Reply(status=503) if request.number == 5 else "good") as endpoint:
        frozen.configure(
            systems={
                "live": service_at(endpoint),
                "good": frozen.project.config.systems["good"].model_dump(exclude_unset=True),
            }
        )
        frozen.json("gate", "good", "--baseline", "live")
        assert frozen.json("gate", "good", "--baseline", "live")["calls"]["system"] == 1


def test_a_stored_billing_error_is_asked_again_and_a_systems_own_error_is_not(frozen):
    with Endpoint("good") as endpoint:
        frozen.configure(systems={"v2": model_at(endpoint)})
        trial = trial_of(task_sets.load(frozen.project), "v2")
        errors = ["HTTP 400 Your credit balance is too low", "HTTP 400 The prompt is too long"]
        stored = {item.item_id: Output(error=errors[bool(place)]) for place, item in enumerate(trial.task_set.items)}
        outputs.save(frozen.project, trial.system, stored, frozenset())
        assert frozen.json("check", "v2", status=1)["calls"]["system"] == 1


def test_a_verdict_dates_a_urls_outputs_and_fresh_asks_again(frozen):
    with Endpoint("good") as endpoint:
        frozen.configure(systems={"v2": service_at(endpoint)})
        notes = "\n".join(frozen.json("gate", "v2")["notes"])
        assert re.search(r"The outputs of v2 were made .*\d{4}-\d\d-\d\d \d\d:\d\d UTC.*--fresh", notes)
        endpoint.script = "rude"
        assert frozen.json("gate", "v2", "--fresh", "--dry-run")["calls"]["system"] == 70
        assert frozen.json("gate", "v2")["calls"]["system"] == 0
        assert frozen.json("gate", "v2", "--fresh", status=1)["calls"]["system"] == 70
        assert frozen.json("gate", "v2", status=1)["calls"]["system"] == 0
        endpoint.script = "good"
        assert api.gate("v2", fresh=True, project=frozen.root).verdict == "promote"
    assert len(endpoint.requests) == 210


def test_fresh_asks_a_named_baseline_that_is_a_url_too(frozen):
    with Endpoint("good") as endpoint:
        frozen.configure(systems={arm: service_at(endpoint, headers={"X-Variant": arm}) for arm in "ab"})
        frozen.json("check", "a")
        assert frozen.json("check", "a", "--fresh")["calls"]["system"] == 70
        assert frozen.json("gate", "b", "--baseline", "a", "--fresh", "--dry-run")["calls"]["system"] == 140


def test_a_fresh_start_that_is_refused_keeps_the_outputs(frozen):
    assert "cannot be asked" in frozen.error("check", "logged", "--fresh")
    frozen.json("gate", "good", "--release", "v1.0")
    before = resolve_system(frozen.project, "good")
    frozen.error("gate", "good", "--release", "v1.0", "--fresh")
    assert resolve_system(frozen.project, "good") == before


@pytest.mark.parametrize("starts", [1, 2, 3, 4, 9])
def test_the_last_fresh_start_is_the_current_system(tmp_path, starts):
    project, started = system_in(tmp_path, model="openai/a"), []
    for _ in range(starts):
        started.append(resolve_system(project, "v1", fresh=True))
        outputs.register(project, started[-1])
    assert len({system.system_id for system in started}) == starts
    assert resolve_system(project, "v1") == started[-1]


def test_a_verdict_dates_a_models_outputs_in_the_same_words_each_time(frozen):
    with Endpoint("good") as endpoint:
        frozen.configure(systems={"v2": model_at(endpoint)})
        notes = frozen.json("gate", "v2")["notes"]
        assert re.search(r"The outputs of v2 were made .* UTC.*`evalpipe check v2 --fresh`", "\n".join(notes))
        assert frozen.json("gate", "v2")["notes"] == notes
