"""What machines that share a PostgreSQL and a Redis owe each other."""

import pickle
import re
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

import dagster as dg
import pytest

from evalpipe.calls.rate_limiter import Permit
from evalpipe.calls.shared_rate_limiter import shared_rate_limiter
from evalpipe.config.callables import Judge
from evalpipe.errors import EvalpipeError
from evalpipe.pipeline import serving
from evalpipe.pipeline.instance import open_instance
from evalpipe.pipeline.services import locks
from evalpipe.pipeline.services.erasure import erasing_from_the_team
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import calling
from evalpipe_tests.endpoint import NEVER, Endpoint
from evalpipe_tests.services import free_ports
from evalpipe_tests.team import PASSWORD, PASSWORD_VARIABLE, team  # noqa: F401 (a fixture)

pytestmark = pytest.mark.outside


@pytest.fixture
def services(team):  # noqa: F811
    team.redis.client.flushall()
    return {"postgres": team.postgres.new_database(), "redis": team.redis.url}


def statuses(folder):
    with open_instance(folder.project) as instance:
        return [run.status.value for run in instance.get_runs(dg.RunsFilter(job_name="score"))]


def test_another_machines_run_is_failed_once_it_is_killed_and_not_when_postgres_restarts(frozen, services, team):  # noqa: F811
    with Endpoint(NEVER) as endpoint:
        frozen.configure(services=services, judges={"j1": calling.model_at(endpoint)})
        other = frozen.copy_to(frozen.root.with_name("other"), without=[".evalpipe"])
        command = other.start("score", "good")
        try:
            endpoint.wait_for(1)
            assert statuses(frozen) == ["STARTED"]
            team.postgres.stop()
            team.postgres.start()
            assert statuses(frozen) == ["STARTED"]
            assert "A run is under way on one of the team's machines" in frozen.error("forget", "r1")
        finally:
            command.kill()
            command.communicate()
    assert statuses(frozen) == ["FAILURE"]


def test_forget_erases_what_the_teams_event_log_quotes(frozen, services, team):  # noqa: F811
    def mentions(item):
        quoting = f"select 1 from event_logs where event like '%{item.item_id}%'"
        return team.postgres.execute(quoting, services["postgres"].rpartition("/")[2])

    frozen.configure(services=services)
    frozen.run("check", "raises")
    first = min(task_sets.load(frozen.project).items, key=lambda item: item.item_id)
    assert mentions(first)
    frozen.json("forget", first.request_id)
    assert not mentions(first)
    with open_instance(frozen.project) as instance:
        assert "(erased)" in str(instance.all_logs(instance.get_runs()[0].run_id))


def test_a_project_without_services_imports_none_of_their_clients(frozen):
    imported = frozen.shell("score", "good", python=["-X", "importtime"]).err
    assert "evalpipe.pipeline.runs" in imported
    assert not re.findall(r"\| +(celery|kombu|redis|psycopg2|dagster_celery|dagster_postgres)\b", imported)


def test_a_team_has_one_daemon(frozen, services):
    frozen.configure(services=services)
    other = frozen.copy_to(frozen.root.with_name("other"))
    serving.prepare(frozen.project, "127.0.0.1", free_ports(1)[0])
    with pytest.raises(EvalpipeError, match="already running on another of the team's machines"):
        serving.prepare(other.project, "127.0.0.1", free_ports(1)[0])


def test_no_run_begins_during_an_erasure(frozen, services):
    frozen.configure(services=services)
    with ThreadPoolExecutor(1) as other_machine, ExitStack() as run:
        with erasing_from_the_team(frozen.project):
            begun = other_machine.submit(run.enter_context, locks.holding(frozen.project.services, "a run"))
            assert not wait([begun], 2).done
        begun.result(60)


def test_what_is_missing_is_named_and_the_password_is_not(frozen, services, team, monkeypatch):  # noqa: F811
    frozen.configure(services=services)
    frozen.json("score", "good")
    frozen.configure(judges={"j2": {"python": "app:label", "version": "2"}})
    assert "Start one with `evalpipe worker`" in frozen.error("backfill", "j2")

    team.redis.stop()
    assert f"services.redis cannot be used at 127.0.0.1:{team.redis.port}" in frozen.error("score", "uneven")
    team.redis.start()
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD + "!")
    said = frozen.error("score", "uneven")
    assert "services.postgres cannot be used" in said
    assert "password authentication failed" in said
    assert PASSWORD[:6] not in said


@pytest.fixture
def limiters(services, tmp_path):
    """The rate limiter of one model, as two machines have it."""
    project = calling.project_with(tmp_path, services=services)
    return [
        shared_rate_limiter(project.services, Judge(model="openai/m", timeout_s=5), f"judges.{name}") for name in "ab"
    ]


def test_a_refusal_on_one_machine_holds_the_other_back(limiters):
    one, other = limiters
    one.refuse(one.take(now := time.monotonic()), now, retry_after_s=30)
    assert not isinstance(other.take(now + 29), Permit)
    assert isinstance(other.take(now + 31), Permit)


def test_the_permits_of_a_killed_worker_come_free_when_they_would_have_timed_out(limiters):
    killed, other = limiters
    now = time.monotonic()
    assert [killed.take(now).in_flight for _ in range(2)] == [1, 2]
    # Each has its own estimate of Redis's clock, so the same moment may be a little earlier for the other.
    other.refuse(other.take(now + 0.5), now + 0.5, None)
    assert not isinstance(other.take(now + 4), Permit)
    assert other.take(now + 7).in_flight == 1


def test_nothing_but_a_rate_limiter_is_read_from_redis(limiters, team):  # noqa: F811
    limiters[0].take(time.monotonic())
    [key] = team.redis.client.keys("evalpipe:pace:*")
    team.redis.client.set(key, pickle.dumps(time.time))
    with pytest.raises(pickle.UnpicklingError):
        limiters[1].take(time.monotonic())
