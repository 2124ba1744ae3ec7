"""Two workers with a checkout each, on a real PostgreSQL, Redis and S3."""

import json
import re
import signal
from collections import Counter

import dagster as dg
import polars as pl
import pytest

from evalpipe.pipeline.instance import open_instance
from evalpipe.pipeline.services.same_project import PROJECT_TAG, project_fingerprint
from evalpipe_tests import drafter
from evalpipe_tests.endpoint import NEVER, Endpoint, Reply, verdict
from evalpipe_tests.folders import Folder
from evalpipe_tests.quotas import Quota
from evalpipe_tests.served_ui import LAUNCH_BACKFILL, ServedUi, eventually
from evalpipe_tests.services import OPEN, act_as, fresh_prefix
from evalpipe_tests.team import PASSWORD, team, until  # noqa: F401 (a fixture)

pytestmark = pytest.mark.outside
TWIN = """
def twin(item):
    return good(item) if int(item.input.split()[-1]) % 2 else f"bad twin of {item.input}"
"""


def by_its_text(request, delay_s=0.0):
    return Reply(verdict("broken" if "bad " in request.text else "held"), delay_s=delay_s)


@pytest.fixture(scope="module")
def crew(team, seaweed):  # noqa: F811
    with pytest.MonkeyPatch.context() as patch:
        act_as(patch, seaweed)
        patch.setenv("EVALPIPE_KEY", "the team's key")
        yield team


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint() as running:
        yield running


@pytest.fixture(scope="module")
def history(crew, endpoint, tmp_path_factory):
    """Five trials on two versions of the set, two of them with sealed items. Half of twin's outputs are good's."""
    folder = drafter.write(Folder(tmp_path_factory.mktemp("history")))
    folder.write("app.py", drafter.APP + TWIN)
    folder.configure(systems={name: {"python": f"app:{name}", "version": "1"} for name in ("good", "twin")})
    folder.json("freeze")
    folder.json("gate", "good", "--release", "r1")
    folder.json("rotate")
    folder.json("gate", "twin", "--baseline", "good", status=1)
    judge = {"model": "openai/any", "api_base": endpoint.openai, "price": {"input": 1, "output": 1}, "concurrency": 4}
    folder.configure(
        judges={"j1": {"python": "app:label"}, "j2": judge}, gate={"require_qualified_judge": False, "judge": "j1"}
    )
    return folder


@pytest.fixture(scope="module")
def alone(history, endpoint, tmp_path_factory):
    """The backfill on one machine with no service: its answer and its scores."""
    folder = history.copy_to(tmp_path_factory.mktemp("alone"))
    endpoint.script = by_its_text
    return folder.json("backfill", "j2"), scores_in(folder)


@pytest.fixture
def laptop(history, alone, crew, seaweed, endpoint, tmp_path):
    """The history in a bucket, as one more checkout sees it."""
    prefix = fresh_prefix(OPEN)
    for file in filter(lambda path: path.is_file(), (history.root / "store").rglob("*")):
        seaweed.put(f"{prefix}/{file.relative_to(history.root / 'store')}", file.read_bytes())
    folder = history.copy_to(tmp_path / "laptop", without=["store", ".evalpipe"])
    folder.configure(store=prefix)
    endpoint.script = by_its_text
    endpoint.requests.clear()
    for pace in crew.redis.client.keys("evalpipe:pace:*"):
        crew.redis.client.delete(pace)
    return crew.deploy(folder)


def scores_in(folder):
    tables = (store.read("scores") for store in (folder.project.store, folder.project.sealed_store))
    return [Counter(table.drop(pl.selectors.datetime()).rows()) for table in tables]


def runs_of(folder, job):
    with open_instance(folder.project) as instance:
        return instance.get_runs(dg.RunsFilter(job_name=job))


def test_a_backfill_on_two_workers_gives_the_tables_of_one_machine_and_asks_nothing_twice(
    laptop, alone, endpoint, crew
):
    endpoint.script = lambda request: by_its_text(request, 0.05)
    endpoint.most_in_flight = 0
    answer = laptop.json("backfill", "j2")

    assert answer == alone[0] | {"cost_usd": pytest.approx(alone[0]["cost_usd"])}
    assert scores_in(laptop) == alone[1]
    assert len(endpoint.requests) == len({request.text for request in endpoint.requests}) == answer["calls"]["judge"]
    assert answer["calls"]["reused"] > 0
    assert endpoint.most_in_flight > 4

    database = crew.services["postgres"].rpartition("/")[2]
    kept = crew.postgres.execute("select run_body from runs union all select event from event_logs", database)
    files = [file for file in [*crew.root.rglob("*"), *laptop.root.rglob("*")] if file.is_file()]
    everything = str(kept).encode() + b"".join(file.read_bytes() for file in files)
    assert b"backfill_shard" in everything
    assert not [worker.log.read_text() for worker in crew.workers if "Traceback" in worker.log.read_text()]
    assert PASSWORD[:6].encode() not in everything


def test_a_backfill_outlives_a_killed_worker_and_keeps_the_trials_that_it_had_stored(laptop, alone, endpoint, crew):
    needed = alone[0]["calls"]["judge"]
    endpoint.script = lambda request: by_its_text(request, 0.1)
    command = laptop.start("backfill", "j2", "--json")
    endpoint.wait_for(needed * 2 // 3)
    crew.workers[0].process.send_signal(signal.SIGKILL)
    out, err = command.communicate(timeout=120)

    assert command.returncode == 0, err
    assert json.loads(out)["verdicts"] == alone[0]["verdicts"]
    assert scores_in(laptop) == alone[1]
    assert sum("evalpipe/died" in run.tags for run in runs_of(laptop, "backfill_shard")[:3]) == 1
    # Its shard of one trial, of at most 100 items, is about 50 calls.
    assert needed <= len(endpoint.requests) <= needed + 65


def test_an_interrupted_command_stops_its_runs_and_a_killed_one_finds_them_again(laptop, alone, endpoint, monkeypatch):
    endpoint.script = NEVER
    command = laptop.start("backfill", "j2")
    endpoint.wait_for(8)
    command.send_signal(signal.SIGINT)
    assert "Interrupted" in command.communicate(timeout=60)[1]
    until(lambda: all(run.is_finished for run in runs_of(laptop, "backfill_shard")))
    assert [run.status.value for run in runs_of(laptop, "backfill_shard")[:2]] == ["CANCELED"] * 2

    endpoint.requests.clear()
    endpoint.script = lambda request: by_its_text(request, 0.2)
    before = len(runs_of(laptop, "backfill_shard"))
    command = laptop.start("backfill", "j2")
    endpoint.wait_for(8)
    command.kill()
    command.communicate()
    monkeypatch.setattr("evalpipe.pipeline.services.run_queue.count_workers", lambda _: 3)
    assert laptop.json("backfill", "j2")["unscored"] == 0
    assert len(runs_of(laptop, "backfill_shard")) == before + 2
    assert len(endpoint.requests) == alone[0]["calls"]["judge"]


def test_the_uis_backfill_goes_to_a_worker_and_is_launched_again_when_that_is_killed(laptop, endpoint, crew):
    def cells():
        keys = ui.asset("scores", "partitionKeys")["partitionKeys"]
        return [key for key in keys if re.fullmatch(r"j2@\w+\|twin@\w+@v2", key)]

    endpoint.script = NEVER
    laptop.configure(shadow={"sensor": False})
    with ServedUi(crew.deploy(laptop, count=1)) as ui:
        eventually(ui.answers)
        wanted = {"assetSelection": [{"path": ["scores"]}], "partitionNames": eventually(cells)}
        ui.query(LAUNCH_BACKFILL, wanted=wanted)
        endpoint.wait_for(1, timeout_s=240)
        crew.workers[0].kill()
        endpoint.script = by_its_text
        crew.deploy(laptop)
        eventually(lambda: any(run.is_success for run in runs_of(laptop, "__ASSET_JOB")))
        assert [run.status.value for run in runs_of(laptop, "__ASSET_JOB")] == ["SUCCESS", "FAILURE"]
        assert {run.tags[PROJECT_TAG] for run in runs_of(laptop, "__ASSET_JOB")} == {
            project_fingerprint(laptop.project)
        }
        settings = ui.query("{ instance { info } }")["instance"]["info"]
    assert "WorkerLauncher" in settings
    assert PASSWORD[:6] not in settings + ui.log.read_text()


def test_a_worker_with_other_settings_or_a_store_of_its_own_pays_for_nothing(laptop, history, crew, endpoint, tmp_path):
    laptop.configure(rubric={"tone": drafter.TONE | {"question": "Is it kind?"}})
    assert "does not have evalpipe.yaml as the rest" in laptop.error("backfill", "j2")
    assert "has a store of its own" in crew.deploy(history.copy_to(tmp_path / "unshared")).error("backfill", "j2")
    assert not endpoint.requests


def test_a_spending_limit_holds_as_the_command_then_makes_the_calls_itself(laptop, endpoint):
    assert "Stopped at the spending limit" in laptop.error("backfill", "j2", "--max-cost", "0.0011")
    assert 0 < len(endpoint.requests) <= 10


@pytest.mark.parametrize("told", [True, False])
def test_two_workers_keep_to_one_quota(laptop, alone, endpoint, crew, told):
    """The endpoint lets 50 calls a second in. Either worker would make 160."""
    quota, refused = Quota(3000, span_s=0.5), []

    def within_the_quota(request):
        if quota.take(request.at - endpoint.requests[0].at, tokens=1)[0]:
            return by_its_text(request, 0.025)
        refused.append(request)
        return Reply("Slow down.", status=429)

    endpoint.script = within_the_quota
    judge = laptop.project.config.judges["j2"].model_dump(exclude_unset=True)
    limit = {"requests_per_minute": 3000} if told else {}
    laptop.configure(judges={"j1": {"python": "app:label"}, "j2": json.loads(json.dumps(judge)) | limit})
    assert crew.deploy(laptop).json("backfill", "j2")["unscored"] == 0
    assert len(refused) <= (0 if told else 0.1 * alone[0]["calls"]["judge"])


def test_a_shadow_run_on_a_worker_gives_the_verdict_of_one_machine(laptop, history, crew, tmp_path):
    one = history.copy_to(tmp_path / "one")
    for folder in (one, laptop):
        folder.write("logs/later.jsonl", drafter.requests(400, start=400))
        folder.configure(shadow={"size": 60, "min_per_group": 10})
    crew.deploy(laptop).write("app.py", drafter.APP + TWIN.replace("% 2", "% 3"))
    assert "does not have the candidate" in laptop.error("shadow", "twin")

    laptop.write("app.py", drafter.APP + TWIN)
    answer, expected = (folder.json("shadow", "twin", status=1) for folder in (laptop, one))
    assert [answer[key] for key in ("cells", "reasons", "calls")] == [
        expected[key] for key in ("cells", "reasons", "calls")
    ]
    assert answer["calls"]["system"] >= 60
    assert "dagster-celery/task_id" in runs_of(laptop, "shadow")[0].tags
