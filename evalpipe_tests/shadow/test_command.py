import runpy

import dagster as dg
import pytest

from evalpipe import api
from evalpipe.mirror import Mirror
from evalpipe.pipeline.definitions import definitions
from evalpipe.pipeline.launch import Launch
from evalpipe.systems.run.trials import baseline_of
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter
from evalpipe_tests.drafter import requests
from evalpipe_tests.endpoint import Endpoint, Reply, verdict
from evalpipe_tests.releasing import release

pytestmark = pytest.mark.outside

APP = """
def no_german(item):
    assert item.evaluation
    return f"{'bad' if item.language == 'de' else 'good'} answer to {item.input}"

def loses_pages(item):
    return {"output": f"good answer to {item.input}", "context": [] if item.language == "tr" else ["page"]}

def no_news(item):
    return f"{'bad' if 'news' in item.input else 'good'} answer to {item.input}"

def flaky(item):
    assert int(item.input.split()[-1]) % 20 != 7
    return f"good answer to {item.input}"
"""


@pytest.fixture
def live(frozen):
    frozen.write("app.py", drafter.APP + APP)
    names = ("no_german", "loses_pages", "flaky", "no_news", *drafter.SYSTEMS)
    frozen.configure(systems={name: {"python": f"app:{name}", "version": "1"} for name in names}, shadow={"size": 90})
    return frozen


def test_a_candidate_that_passes_the_frozen_set_is_blocked_on_a_language_that_came_later(live):
    gated = live.json("gate", "no_german")
    assert gated["verdict"] == release(live.project, "no_german", "v1")["verdict"] == "promote"
    early = live.json("shadow", "no_german", status=3)
    assert baseline_of(task_sets.load(live.project), None).system.name == "no_german"
    german = [row | {"input": f"Frage von a{row['id']}@mail.example {row['id']}"} for row in requests(45, 9000)]
    live.write("logs/later.jsonl", requests(2955, 1000) + [row | {"language": "de"} for row in german])

    found = live.json("shadow", "no_german", "--html", "report.html", status=1)
    assert early.keys() == gated.keys() | {"shadow"} == found.keys() - {"spending_limit"}
    assert (found["reasons"][0]["kind"], found["reasons"][0]["group"]) == ("regression", "language=de")
    assert baseline_of(task_sets.load(live.project), None).system.name == "logged"
    cells = {cell["group"]: cell for cell in found["cells"]}
    assert (cells["language=de"]["items"], cells["language=de"]["weight"]) == (30, pytest.approx(0.015))
    assert cells[None]["change"] == pytest.approx(-0.015)
    page = (live.root / "report.html").read_text()
    assert all(text in page for text in ("<title>Block", "may not ship", "New since the freeze: language=de"))
    drawn = live.sql("select request_id, input from shadow_items")
    assert min(int(row["request_id"][1:]) for row in drawn) >= 1000
    assert "r9" in str(drawn)
    assert "ar9" not in str(drawn)

    again = live.run("shadow", "no_german")
    assert (again.status, live.sql("select number from shadow_looks")) == (1, [{"number": 1}])
    assert "Calls: 0 system, 0 judge" in again.out


def test_a_promote_is_not_repeated_over_newer_requests_that_fail(live):
    live.configure(shadow={})
    live.write("logs/1.jsonl", requests(4000, 1000))
    assert live.json("shadow", "no_news")["verdict"] == "promote"
    live.write("logs/2.jsonl", [row | {"input": f"news {row['id']}"} for row in requests(380, 5000)])
    found = live.json("shadow", "no_news", status=1)
    assert (found["shadow"]["requests"], found["shadow"]["newest"]) == (4380, 876)
    changes = {cell["group"]: cell["change"] for cell in found["cells"]}
    assert changes[None] == pytest.approx(-380 / 4380, abs=0.04)
    assert changes["the newest requests"] == pytest.approx(-380 / 876, abs=0.2)
    assert found["calls"]["system"] < 100


def test_a_harm_in_the_last_day_is_blocked_though_it_is_a_hundredth_of_the_traffic(live):
    """The last day's file is written first, so only the timestamps tell that it is the newest."""
    live.configure(task_set={"size": 100, "strata": ["language"], "window_days": 200})
    last = requests(100, 20_000, timestamp="2025-04-01T00:00:00Z")
    live.write("logs/1.jsonl", [row | {"input": f"news {row['id']}"} for row in last])
    live.write("logs/2.jsonl", requests(9900, 1000, timestamp="2025-03-01T00:00:00Z"))
    found = live.json("shadow", "no_news", status=1)
    assert "the newest requests" in [reason["group"] for reason in found["reasons"]]
    assert found["cells"][0]["change"] == pytest.approx(-0.01)


def test_falls_that_no_one_look_could_block_on_add_up_over_the_looks(live):
    """Each day's requests leave the window before the next look, and five of them fall."""
    live.configure(task_set={"size": 100, "strata": [], "window_days": 1})
    statuses = []
    for day in range(1, 5):
        rows = requests(60, 1000 * day, timestamp=f"2025-03-{3 * day:02}T00:00:00Z")
        live.write(f"logs/{day}.jsonl", [row | {"input": f"news {row['id']}"} for row in rows[:5]] + rows[5:])
        statuses.append(live.run("shadow", "no_news").status)
        if statuses[-1] == 1:
            break
    assert statuses[0] != 1
    assert statuses[-1] == 1


def test_a_new_privacy_pattern_calls_the_candidate_on_no_request_again(live):
    live.configure(shadow={"size": 40})
    live.write("logs/1.jsonl", [row | {"input": f"CUS-{row['id']} {row['input']}"} for row in requests(60, 1000)])
    assert live.json("shadow", "good")["calls"]["system"] >= 40
    live.configure(privacy={"patterns": {"customer": r"CUS-r\d+"}})
    assert live.json("shadow", "good", "--dry-run")["calls"]["system"] == 0
    live.json("clean")
    result = live.json("shadow", "good")
    assert (result["verdict"], result["calls"]["system"]) == ("promote", 0)


def test_looks_follow_the_traffic_and_pay_for_no_request_twice(live):
    def look(status):
        found = live.json("shadow", "no_german", status=status)
        calls.append(found["calls"]["system"])
        assert found["shadow"]["sampled"] == sum(calls)
        assert found["proven"] == (status == 0)
        return found["shadow"]["look"]

    calls = []
    live.write("logs/1.jsonl", requests(1000, 1000))
    priced = live.json("shadow", "no_german", "--dry-run")["calls"]
    assert 90 <= priced["system"] == priced["judge"] / 2
    assert [look(0), look(0), calls[1]] == [1, 1, 0]
    live.write("logs/2.jsonl", requests(100, 2000))
    assert look(0) == 2
    assert 0 < calls[2] < calls[0] / 2
    live.write("logs/3.jsonl", requests(400, 3000))
    assert look(0) == 3
    live.write("logs/4.jsonl", requests(30, 5000, language="de"))
    assert look(1) == 4
    live.write("logs/5.jsonl", requests(5000, 6000))
    assert (look(1), calls[-1]) == (4, 0)
    assert live.json("verify")["ok"]


def test_a_promote_does_not_outlive_the_traffic_or_the_checks_that_it_was_for(live):
    live.write("logs/1.jsonl", requests(1000, 1000))
    live.configure(shadow={"size": 30, "min_per_group": 10, "max_requests": 40})
    assert "no room for the pairs" in str(live.json("shadow", "good", status=3)["reasons"])
    live.configure(shadow={"size": 90})
    assert live.json("shadow", "good", "--html", "never_gated.html")["proven"]
    assert "holds up" in (live.root / "never_gated.html").read_text()
    live.write("logs/2.jsonl", requests(500, 2000))

    live.configure(shadow={"size": 90, "max_requests": 90})
    assert "max_requests (90) has no room" in live.json("shadow", "good", status=3)["reasons"][0]["message"]
    live.configure(shadow={"size": 90})
    live.json("shadow", "good")
    live.configure(checks=[{"length": {"max": 5}}])
    live.json("shadow", "good", status=1)


def test_a_rare_class_is_drawn_apart_once_its_outcomes_have_come(folder):
    def serve(name, start, count, day):
        rows = requests(count, start, timestamp=f"2025-{day}T00:00:00Z")
        folder.write(f"logs/{name}.jsonl", [row | {"output": str(n % 100 == 0)} for n, row in enumerate(rows)])

    def report(name, start, count, day):
        rows = [{"id": f"r{n}", "fraud_at": f"2025-{day}T00:00:00Z"} for n in range(start, start + count, 100)]
        folder.write(f"outcomes/{name}.jsonl", rows)

    folder.write("app.py", "def right(i): return int(i.input.split()[1]) % 100 == 0\ndef lax(i): return False\n")
    fraud = {"outcome": "fraud_at is not null", "outcome_at": "fraud_at", "wait_days": 10}
    folder.configure(
        logs={"path": "logs/*.jsonl", "join": "outcomes/*.jsonl"},
        task_set={"size": 100, "strata": ["outcome", "input_length"]},
        predictions=fraud | {"costs": {"miss": 100, "false_alarm": 1}},
        systems={name: {"python": f"app:{name}", "version": "1"} for name in ("right", "lax")},
    )
    serve("old", 0, 1000, "01-01")
    report("old", 0, 1000, "01-20")
    folder.json("freeze")
    serve("new", 10_000, 5000, "02-01")
    waiting = folder.json("shadow", "right", status=3)
    assert "5,000 of the 5,000 requests since the freeze had none yet" in str(waiting["reasons"])
    report("new", 10_000, 5000, "02-20")
    serve("newest", 20_000, 5000, "02-19")
    assert folder.json("shadow", "right")["predictions"]["outcomes"]["positive"] == 50
    assert folder.json("shadow", "lax", status=1)["cells"][0]["candidate"] == pytest.approx(1000, rel=0.01)


def test_mirrored_answers_of_code_that_has_since_been_edited_are_not_the_candidates(live):
    rows = requests(60, 1000)
    live.write("logs/1.jsonl", rows)
    file = live.write("next.py", "def reply(item): return 'good'")
    mirror = Mirror(runpy.run_path(str(file))["reply"], name="v2", version="1", folder=live.root / "mirror")
    for row in rows:
        mirror.send(row)
    assert mirror.flush(30)
    system = {"python": "next:reply", "version": "1"}
    live.configure(systems={"v2": system})
    live.write("next.py", "def reply(item): return 'bad'")
    assert "next.py was another" in str(live.json("shadow", "v2", status=1)["notes"])
    live.write("next.py", "def reply(item): return 'good'")
    live.configure(systems={"v2": system | {"retrieval_snapshot": "june"}})
    found = live.json("shadow", "v2")
    assert found["calls"]["system"] == 60
    assert "changed under the same version" in str(found["notes"])


def test_mirrored_answers_from_before_an_edit_of_the_prompt_are_not_the_candidates(live):
    rows = requests(60, 1000)
    live.write("logs/1.jsonl", rows)
    live.write(
        "next.py", "import pathlib\ndef reply(item): return pathlib.Path(__file__).with_name('p.txt').read_text()"
    )
    live.write("p.txt", "good")
    live.configure(systems={"v2": {"python": "next:reply", "version": "1"}})
    mirror = Mirror(lambda _: "good", name="v2", version="1", folder=live.root / "mirror")
    for row in rows:
        mirror.send(row)
    assert mirror.flush(30)
    assert live.json("shadow", "v2", "--dry-run")["calls"]["system"] == 0
    live.write("p.txt", "bad")
    assert live.json("shadow", "v2", "--dry-run")["calls"]["system"] == 60


def test_errors_and_retrieval_are_held_to_what_was_served(live):
    rows = requests(1000, 1000, context=["page"])
    live.write("logs/1.jsonl", [row | {"error": "down"} if n % 20 == 3 else row for n, row in enumerate(rows)])
    assert api.shadow("flaky", project=live.root).failure_rates["candidate"][0] > 0
    assert live.json("shadow", "flaky")["verdict"] == "promote"
    assert live.json("shadow", "raises", status=1)["reasons"][0]["kind"] == "check"
    reason = live.json("shadow", "loses_pages", status=1)["reasons"][0]
    assert (reason["dimension"], reason["group"]) == ("retrieval hit rate", "language=tr")
    live.configure(gate={})
    assert live.json("shadow", "bad_in_turkish", status=3)["would_decide"] == {"tone": "block"}


def test_mirrored_answers_are_used_and_are_never_traffic(live):
    rows = requests(200, 1000)
    live.write("logs/1.jsonl", rows)
    for version, reply in (("0", "bad"), ("1", "good, says eve@mail.example")):
        mirror = Mirror(
            lambda _, reply=reply: reply, name="raises", version=version, folder=live.root / "logs", backlog=200
        )
        for row in rows:
            mirror.send(row)
        assert mirror.flush(30)
    live.write("logs/cut.mirror.jsonl", '{"mirror_of": "r10')
    ingested = live.json("ingest")
    assert (ingested["requests"], ingested["rejected"]) == (600, 0)
    assert ingested["mirrored"] == {"answers": 400, "shed": 0, "damaged": 1}
    assert live.json("shadow", "raises", "--dry-run")["calls"]["system"] == 0
    assert live.json("shadow", "raises")["calls"]["system"] == 0
    assert "eve@" not in str(live.sql("from outputs"))

    [gone] = live.sql("select request_id, item_id from shadow_items limit 1")
    live.json("forget", gone["request_id"])
    kept = str([live.sql(f"from stored.{table}") for table in ("shadow_items", "mirrored", "outputs", "scores")])
    assert not any(f"'{one}'" in kept for one in gone.values())
    assert live.json("shadow", "raises")["shadow"]["requests"] == 199
    assert gone["request_id"] not in str(live.sql("select request_id from shadow_items"))
    assert live.json("verify")["ok"]


def test_spending_is_capped_in_dollars_and_where_they_are_unknown_in_requests(live):
    live.write("logs/1.jsonl", requests(1000, 1000))
    with Endpoint(Reply("good")) as endpoint:
        model = {"model": "openai/unlisted", "api_base": endpoint.url}
        dear = model | {"model": "openai/dear", "price": {"input": 2500, "output": 0}}
        live.configure(systems={"unpriced": model, "dear": dear}, shadow={"max_requests": 50})
        assert "spending limit of $5" in live.error("shadow", "dear")
        assert 0 < (paid := len(endpoint.requests)) <= 20
        assert live.json("shadow", "unpriced", status=3)["cost_usd"] is None
        live.write("logs/2.jsonl", requests(9000, 2000))
        assert live.json("shadow", "unpriced", status=3)["shadow"]["look"] == 1
        assert 30 <= len(endpoint.requests) - paid <= 50


def test_each_request_of_a_much_repeated_input_has_its_own_calls_and_keeps_them_from_look_to_look(live):
    """Were one answer or label shared, its luck would count as often as the input came."""
    rows = requests(300, 1000, language="en")
    live.write("logs/1.jsonl", rows[:50] + [row | {"input": "hello", "output": "good day"} for row in rows[50:]])
    with Endpoint(Reply("good")) as system, Endpoint(verdict("held")) as judge:
        live.configure(
            systems={"v2": {"model": "openai/writer", "api_base": system.url}},
            judges={"j1": {"model": "openai/reader", "api_base": judge.url}},
            shadow={"size": 30, "min_per_group": 10},
        )
        first = live.json("shadow", "v2")["shadow"]["sampled"]
        assert 30 < first == len(system.requests) == len(judge.requests) / 2
        live.configure(shadow={"size": 60, "min_per_group": 10})
        later = live.json("shadow", "v2")["shadow"]
        assert (later["look"], len(system.requests), len(judge.requests)) == (2, later["sampled"], 2 * later["sampled"])


def test_the_sample_tells_nothing_of_the_seal_and_is_never_sealed_later(live, tmp_path):
    """Every frozen input is asked again, and a machine without the sealed store draws the very same sample."""
    live.write("logs/1.jsonl", [row | {"id": f"again-{row['id']}"} for row in requests(400)] + requests(100, 1000))
    blind = live.copy_to(tmp_path / "blind", without=["sealed"])
    assert blind.json("shadow", "good")["shadow"]["sample"] == live.json("shadow", "good")["shadow"]["sample"]
    shown = {row["text"] for row in live.sql("select input ->> '$' as text from shadow_items")}
    live.json("rotate")
    sealed = {item.input for item in task_sets.load(live.project, unsealed=True).items if item.subset == "sealed"}
    assert sealed
    assert sealed.isdisjoint(shown)
    assert live.json("shadow", "good", status=3)["shadow"]["look"] == 0


def test_the_sensor_shadows_a_promoted_candidate_as_logs_arrive_once_it_is_turned_on(live):
    live.json("gate", "no_german")
    live.json("gate", "raises", status=1)
    defs, instance, cursor = definitions(Launch(live.project)), dg.DagsterInstance.ephemeral(), None

    def tick():
        nonlocal cursor
        with dg.build_sensor_context(instance=instance, cursor=cursor, definitions=defs) as context:
            result = defs.resolve_sensor_def("new_logs").evaluate_tick(context)
        cursor = result.cursor
        for request in result.run_requests:
            defs.resolve_job_def("shadow").execute_in_process(request.run_config, instance)
        return len(result.run_requests)

    live.write("logs/1.jsonl", requests(500, 1000))
    assert tick() == 0
    live.configure(shadow={"size": 90, "every_minutes": 0, "sensor": True})
    assert [tick(), tick()] == [1, 0]
    live.write("logs/2.jsonl", requests(30, 2000, language="de"))
    assert tick() == 1
    live.write("logs/3.jsonl", requests(900, 3000))
    assert tick() == 0
    rows = live.sql("select candidate, verdict from shadow_decisions order by decided_at")
    assert rows == [{"candidate": "no_german", "verdict": given} for given in ("promote", "block")]
