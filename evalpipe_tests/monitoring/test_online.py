"""Online metrics from real files, through the steps."""

import json
from collections import defaultdict

import numpy as np
import pytest
import statsmodels.api as sm

from evalpipe import api
from evalpipe.errors import EvalpipeError
from evalpipe.maintenance.run import catalogue
from evalpipe.monitoring.online import summaries
from evalpipe.monitoring.online.periods import Pair
from evalpipe.monitoring.run import online, request_metrics
from evalpipe.monitoring.run.online_traffic import timed_traffic
from evalpipe.results import as_json
from evalpipe.store.engine import connect
from evalpipe.traffic.gateway import read_counts
from evalpipe.traffic.run import ingest, measuring
from evalpipe_tests.folders import Folder
from evalpipe_tests.served import DAY, DRAFT, SETTINGS, START, generate, measured, write


def liked_but_slow_in_turkish(rng, request):
    request["action"] = "sent" if rng.random() < 0.4 else request["action"]
    request["latency_ms"] *= 2 if request["language"] == "tr" else 1


REQUESTS = generate(change=liked_but_slow_in_turkish)
MATURE = [one for one in REQUESTS if one["timestamp"] <= max(one["timestamp"] for one in REQUESTS) - DAY]


@pytest.fixture(scope="module")
def once(tmp_path_factory):
    folder = write(Folder(tmp_path_factory.mktemp("served")), REQUESTS)
    return folder, measured(folder)


@pytest.fixture
def served(once, tmp_path):
    return once[0].copy_to(tmp_path / "project")


def cell(found, system, metric, group="all"):
    cells = as_json(found)["online"]["cells"]
    return next(one for one in cells if (one["system"], one["metric"], one["group"]) == (system, metric, group))


def kinds(said):
    return [(one.kind, one.metric) for one in said]


def test_each_metric_is_what_the_files_give_by_hand(once):
    own = [one for one in MATURE if one["system"] == "v2" and one["language"] == "tr"]
    every = [one for one in REQUESTS if one["system"] == "v2" and one["language"] == "tr"]
    sent = sum(one["action"] == "sent" for one in own)
    expected = {
        "acceptance_rate": sent / len(own),
        "escalation_rate": 1 - sent / len(own),
        "edit_distance": 2 / len(DRAFT),
        "cost_per_resolved_task_usd": 0.002 * len(own) / sent,
        "format_failure_rate": np.mean([not one["parsed"] for one in every]),
        "p95_latency_ms": np.quantile([one["latency_ms"] for one in every], 0.95, method="inverted_cdf"),
    }
    assert {name: cell(once[1], "v2", name, "language=tr")["value"] for name in expected} == pytest.approx(
        expected, rel=1e-3
    )
    assert cell(once[1], "v2", "acceptance_rate", "language=tr")["pending"] == len(every) - len(own) > 0


@pytest.mark.outside
def test_duckdbs_sums_give_the_interval_of_statsmodels_in_any_number_of_parts(served, monkeypatch):
    # Here a session's requests lie in different strata, and must still be one cluster overall.
    rng = np.random.default_rng(0)
    requests = [one | {"language": rng.choice(["en", "tr"])} for one in generate(300)]
    monkeypatch.setattr(summaries, "_REQUESTS_AT_ONCE", 300)
    found = measured(write(Folder(served.root / "other"), requests, metrics={"pace": "latency_ms"}))
    own = [one for one in requests if one["system"] == "v1"]
    groups = np.unique([one["session"] for one in own], return_inverse=True)[1]
    model = sm.OLS([one["latency_ms"] for one in own], np.ones(len(own)))
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    assert cell(found, "v1", "pace")["interval"] == pytest.approx(tuple(fit.conf_int()[0]))


def test_a_gain_beside_a_guardrails_loss_is_no_win(once):
    against = as_json(once[1])["online"]["comparison"]
    findings = {(one["metric"], one["group"]): one["finding"] for one in against["changes"]}
    assert (against["design"], against["outcome"]) == ("together", "loss")
    assert (findings["acceptance_rate", "all"], findings["p95_latency_ms", "language=en"]) == ("better", "within_noise")
    assert kinds(once[1].alarms) == [("guardrail", "p95_latency_ms")]
    assert once[1].warnings == []


def test_what_the_logs_cannot_give_is_named_with_its_setting_and_has_no_value(once):
    found = as_json(once[1])["online"]
    unavailable = {one["metric"]: one["reason"] for one in found["unavailable"]}
    assert unavailable == {
        "retry_rate": "Set monitor.retried.",
        "safety_violation_rate": "Set monitor.safety_violation.",
        "error_rate": "Set logs.fields.error.",
    }
    assert unavailable.keys().isdisjoint(one["metric"] for one in found["cells"])


def test_the_change_between_two_systems_is_that_of_the_comparison(once):
    folder, found = once
    [overall, *_] = as_json(found)["online"]["comparison"]["changes"]

    def changes(metric):
        with timed_traffic(folder.project) as (connection, calendar):
            gains = online.overall_gains(connection, folder.project, calendar, [Pair("v1", "v2")], metric)
        return [(gain.value, gain.error) for gain in gains.values()]

    assert changes("acceptance_rate") == [pytest.approx((overall["change"], overall["error"]))]
    assert changes("retry_rate") == []


def test_no_text_reaches_the_store(once):
    store = once[0].project.store
    stored = "".join(str(store.read(table).rows()) for table in ("request_metrics", "metric_readings"))
    assert "r0-0" in stored
    assert "Thank" not in stored


@pytest.mark.outside
def test_a_new_definition_gives_new_numbers_or_none_and_the_other_metrics_keep_theirs(served, once):
    log = served.root / "logs/log.jsonl"
    served.write("logs/rest.jsonl", [json.loads(line) for line in log.read_text().splitlines()[1000:]])
    log.unlink()
    served.configure(monitor=SETTINGS | {"accepted": "action = 'escalated'"})
    found = measured(served)
    left = [one for one in MATURE[1000:] if one["system"] == "v1"]
    assert cell(found, "v1", "acceptance_rate")["value"] == np.mean([one["action"] == "escalated" for one in left])
    assert cell(found, "v1", "acceptance_rate")["unknown"] == sum(one["system"] == "v1" for one in REQUESTS[:1000])
    assert cell(found, "v1", "escalation_rate")["value"] == cell(once[1], "v1", "escalation_rate")["value"]
    [shown] = catalogue.query(
        served.project, "select count(*) as requests, count(accepted) as known from request_metrics"
    )
    assert shown == {"requests": len(REQUESTS), "known": len(REQUESTS) - 1000}


@pytest.mark.outside
def test_an_outcome_is_pending_until_it_could_have_come_and_stays_when_its_file_goes(folder):
    requests = generate(400)
    settings = {"accepted": "coalesce(action = 'sent', false)", "wait_days": 2}
    sent = [one | {"action": one["action"] == "sent" and "sent"} for one in requests]
    write(folder, sent, **settings)
    (folder.root / "outcomes/actions.csv").unlink()
    found = measured(folder)
    awaited = cell(found, "v1", "acceptance_rate")
    assert cell(found, "v1", "format_failure_rate")["pending"] == 0
    assert (awaited["value"], awaited["pending"]) == (None, awaited["requests"])
    assert (found.alarms, kinds(found.warnings)) == ([], [("overdue", None)])

    def export(days, name):
        rows = [one for one in sent if one["action"] and (one["timestamp"] - START) // DAY in days]
        folder.write(
            f"outcomes/{name}.csv", "id,action,final_text\n" + "".join(f"{one['id']},sent,x\n" for one in rows)
        )
        return rows[-1]["timestamp"]

    def expected(until):
        due = [one for one in sent if one["system"] == "v1" and START + DAY <= one["timestamp"] <= until - 2 * DAY]
        return pytest.approx(np.mean([bool(one["action"]) for one in due]))

    until = export(range(1, 6), "first")
    assert cell(measured(folder), "v1", "acceptance_rate")["value"] == expected(until)
    (folder.root / "outcomes/first.csv").unlink()
    until = export(range(6, 10), "second")
    found = measured(folder)
    assert cell(found, "v1", "acceptance_rate")["value"] == expected(until)
    unavailable = {one["metric"]: one["reason"] for one in as_json(found)["online"]["unavailable"]}
    assert "coalesce(..., false) in monitor.resolved" in unavailable["resolution_rate"]
    assert cell(found, "v1", "format_failure_rate")["pending"] == 0
    assert not request_metrics.unread(folder.project)
    (folder.root / "outcomes/second.csv").unlink()
    assert cell(measured(folder), "v1", "acceptance_rate")["value"] == expected(until)
    folder.write("outcomes/other.csv", "id,stars\nr0-0,5\n")
    with pytest.raises(EvalpipeError, match='no column "action"'):
        measured(folder)


@pytest.mark.outside
def test_a_changed_outcome_has_only_its_days_logs_read_again_whatever_they_are_now_called(folder, monkeypatch):
    for day in range(3):
        folder.write(f"logs/{day}.jsonl", [{"id": f"r{day}", "input": "hello", "timestamp": START + day * DAY}])
    folder.configure(logs={"path": "logs", "join": "outcomes.csv"}, monitor={"accepted": "sent"})
    stage, read = measuring.stage_measures, []

    def noted(connection, project, files, *rest, **options):
        read[:] = [path.stem for path in files]
        stage(connection, project, files, *rest, **options)

    def after(rows):
        folder.write("outcomes.csv", f"id,sent\n{rows}")
        request_metrics.run(folder.project)
        assert not request_metrics.unread(folder.project)
        with connect() as connection:
            accepted = f"select request_id, accepted from ({request_metrics.current(folder.project)})"
            return read, dict(connection.execute(accepted).fetchall())

    monkeypatch.setattr(measuring, "stage_measures", noted)
    ingest.run(folder.project)
    (folder.root / "logs/0.jsonl").rename(folder.root / "logs/old.jsonl")
    assert after("r0,true\nr1,true\n") == (["1", "2", "old"], {"r0": 1, "r1": 1})
    assert after("r0,false\nr1,true\nr2,true\n") == (["2", "old"], {"r0": 0, "r1": 1, "r2": 1})
    assert after("r2,true\nr1,true\nr0,false\nother,true\n") == ([], {"r0": 0, "r1": 1, "r2": 1})


@pytest.mark.outside
def test_a_ramp_during_a_rising_trend_is_no_change_but_the_split_is_not_the_intended_one(folder):
    requests = generate(3000, system_of=lambda rng, day: "v2" if rng.random() < (0.05 if day < 5 else 0.9) else "v1")
    for one in requests:
        one["latency_ms"] *= 1 if one["timestamp"] < START + 5 * DAY else 3
    found = measured(write(folder, requests))
    assert cell(found, "v2", "p95_latency_ms")["value"] > 1.15 * cell(found, "v1", "p95_latency_ms")["value"]
    assert (found.alarms, kinds(found.warnings)) == ([], [("split", None)])


@pytest.mark.outside
def test_a_switch_is_called_before_and_after_and_is_never_a_win(folder):
    def liked_and_asked_otherwise(rng, request):
        request.update(action="sent" if rng.random() < 0.7 else request["action"])
        request["input"] += " and keep it brief" * (rng.random() < 0.4)

    requests = generate(2000, 20, lambda _, day: "v1" if day < 10 else "v2", liked_and_asked_otherwise)
    requests[0]["system"], requests[-1]["system"] = "v2", "v1"
    found = measured(write(folder, requests, candidate=None))
    against = as_json(found)["online"]["comparison"]
    assert [against[key] for key in ("candidate", "design", "outcome")] == ["v2", "before_and_after", "undecided"]
    assert against["changes"][0]["finding"] == "better"
    assert kinds(found.warnings) == [("feedback", None)]
    assert "brief" in as_json(found)["biases"]["feedback"]["rows"][0]["risen"]


@pytest.mark.outside
def test_people_who_leave_after_a_failure_are_found_in_their_stratum(folder):
    rng, sessions = np.random.default_rng(0), defaultdict(list)
    for one in generate(2000):
        own = sessions[one["session"]]
        if not (own and own[-1]["error"] and one["language"] == "tr"):
            own.append(one | {"error": "timeout" if rng.random() < 0.15 else None, "parsed": True})
    found = measured(write(folder, [one for own in sessions.values() for one in own]))
    rows = {one["group"]: one for one in as_json(found)["biases"]["survivorship"]["rows"]}
    assert (rows["language=tr"]["after_failure"], rows["language=en"]["beyond_noise"]) == (1, False)
    assert [(one.kind, one.group) for one in found.warnings] == [("survivorship", "language=tr")]


def test_requests_that_the_gateway_counted_and_the_logs_lack_raise_an_alarm(served):
    logged = sum((one["timestamp"] - START) // DAY == 9 for one in REQUESTS)
    served.write("gateway.csv", f"Date;Requests\n10.03.2025;{logged}\n11.03.2025;100\n25.02.2025;999\n")
    served.configure(monitor=SETTINGS | {"gateway_counts": "gateway.csv", "tolerance": {"p95_latency_ms": 2}})
    found = online.run(served.project)
    [row] = as_json(found)["biases"]["missing"]["rows"]
    assert (row["counted"], row["logged"], str(row["worst_day"])) == (logged + 100, logged, "2025-03-11")
    assert kinds(found.alarms) == [("missing_logs", None)]
    assert as_json(found)["online"]["comparison"]["outcome"] == "undecided"


@pytest.mark.outside
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"accepted": "action"}, r"monitor.accepted is not true or false .* logs/log.jsonl, line 1\."),
        ({"retried": "retryed"}, r'no column "retryed".* monitor.retried'),
        ({"candidate": "v3"}, r'monitor.candidate is "v3", which has served no logged request'),
        ({"tolerance": {"p95_latency": 1}}, "Did you mean p95_latency_ms"),
    ],
)
def test_a_setting_that_does_not_fit_is_an_error_that_names_it(served, settings, message):
    served.configure(monitor=SETTINGS | settings)
    with pytest.raises(EvalpipeError, match=message):
        measured(served)


@pytest.mark.outside
def test_the_command_ends_in_1_on_an_alarm_runs_once_and_forgets(served):
    ran = served.run("monitor")
    assert (ran.status, "v2 against v1: a loss" in ran.out) == (1, True)
    assert api.monitor(project=served.root).alarms["kind"].to_list() == ["guardrail"]
    assert served.sql("select count(*) as runs from monitor_runs") == [{"runs": 1}]
    assert len(served.sql("from online_metrics where stratum = 'all' and metric = 'acceptance_rate'")) == 2
    served.json("forget", "r0-0")
    served.configure(monitor=SETTINGS | {"retried": "not parsed", "tolerance": {"p95_latency_ms": 2}})
    assert served.json("monitor")["online"]["comparison"]["outcome"] == "win"
    assert served.sql("from request_metrics where request_id = 'r0-0'") == []
    served.json("verify")


def liked(rng, request):
    request["action"] = "sent" if rng.random() < 0.4 else request["action"]


@pytest.fixture(scope="module")
def winning(tmp_path_factory):
    folder = write(Folder(tmp_path_factory.mktemp("winning")), generate(sessions=800, change=liked))
    assert as_json(measured(folder))["online"]["comparison"]["outcome"] == "win"
    return folder


@pytest.mark.outside
@pytest.mark.parametrize(
    ("sql", "flagged", "why"),
    [
        pytest.param(
            "flagged", lambda one: one["system"] == "v2" and "refund" in one["input"], "cannot be tested",
            id="a file that lists only the violations",
        ),
        pytest.param(
            "coalesce(flagged, false)",
            lambda one: one["id"] == "r0-0" or (one["system"] == "v2" and (one["timestamp"] - START) // DAY == 5),
            "cannot be tested",
            id="a burst in the last rows of an export",
        ),
        pytest.param(
            "system = 'v2' and id like '%3-0' and id < 'r25'", lambda one: False, "may be worse",
            id="a loss that is likely and not yet beyond noise",
        ),
    ],
)  # fmt: skip
def test_a_guardrail_that_is_set_and_not_seen_to_hold_is_no_win(winning, tmp_path, sql, flagged, why):
    folder = winning.copy_to(tmp_path / "project")
    rows = [f"{one['id']},true\n" for one in generate(sessions=800, change=liked) if flagged(one)]
    if rows:
        folder.write("outcomes/flags.csv", "".join(["id,flagged\n", *rows]))
    folder.configure(monitor=SETTINGS | {"safety_violation": sql})
    found = measured(folder)
    against = as_json(found)["online"]["comparison"]
    assert (against["outcome"], found.alarms) == ("undecided", [])
    assert f"safety_violation_rate {why}" in against["why"]


def test_a_third_system_that_is_serving_does_not_go_uncompared_in_silence(folder):
    requests = generate(sessions=400, system_of=lambda rng, day: rng.choice(["v1", "v2", "v3"][: 1 + day // 3]))
    found = measured(write(folder, requests, candidate=None, incumbent="v1"))
    assert as_json(found)["online"]["comparison"]["candidate"] == "v3"
    assert [one.message[:17] for one in found.warnings if one.kind == "uncompared"] == ["Also serving: v2."]


def test_a_dashboards_count_may_have_commas_between_its_thousands(folder):
    folder.write("gateway.csv", 'date,requests\n2025-03-01,"1,237"\n2025-03-02,980\n')
    folder.configure(monitor={"gateway_counts": "gateway.csv"})
    counts = read_counts(folder.project, folder.project.config.monitor.gateway_counts)
    assert [one.requests for one in counts] == [1237, 980]


def test_a_mail_programs_non_breaking_spaces_are_no_edits(folder):
    requests = [one | {"final_text": DRAFT.replace(" ", "\N{NO-BREAK SPACE}")} for one in generate(sessions=10)]
    assert cell(measured(write(folder, requests)), "v1", "edit_distance")["value"] == 0
