"""The built-in stratum `topic`, from bare logs through edits and rotations to later traffic."""

import polars as pl
import pytest

from evalpipe import api
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter, served
from evalpipe_tests.asking import question, unrelated
from evalpipe_tests.folders import Folder

pytestmark = pytest.mark.outside
SETTINGS = {"size": 90, "strata": ["topic"], "topics": 3, "min_per_group": 10}


def rows(numbers, text=question):
    return [
        {"id": f"r{n}", "timestamp": served.START + 1800 * n, "input": f"{text(n)} {n}", "output": "good reply"}
        for n in numbers
    ]


def project(root, logged, **sections):
    folder = Folder(root)
    drafter.write(folder, logged, **{"task_set": SETTINGS} | sections)
    folder.json("freeze")
    return folder


@pytest.fixture(scope="module")
def frozen_once(tmp_path_factory):
    return project(tmp_path_factory.mktemp("topics"), rows(range(600)))


@pytest.fixture
def folder(frozen_once, tmp_path):
    return frozen_once.copy_to(tmp_path / "project")


def names(folder):
    """The topics' names, in the order of the subjects."""
    by_subject = {int(item.request_id[1:]) % 3: item.attributes["topic"] for item in items(folder)}
    return [by_subject[subject] for subject in range(3)]


def items(folder, **options):
    return [item for item in task_sets.load(folder.project, **options).items if item.subset != "case"]


def weights(summary):
    return {row["stratum"].removeprefix("topic="): row["weight"] for row in summary["strata"]}


def test_items_weights_and_the_reserve_have_the_same_topics_and_nothing_sealed_is_shown(folder):
    task_set, by_subject = task_sets.load(folder.project, unsealed=True), names(folder)
    assert weights(folder.json("freeze")) == pytest.approx(dict.fromkeys(by_subject, 1 / 3))
    assert task_set.reserve
    for item in (*task_set.items, *task_set.reserve):
        assert (
            item.stratum == f"topic={item.attributes['topic']}" == f"topic={by_subject[int(item.request_id[1:]) % 3]}"
        )
    listed = api.topics(project=folder.root).topics
    assert dict(listed["name", "requests"].rows()) == dict.fromkeys(by_subject, 200)
    examples = {text for texts in listed["examples"] for text in texts}
    assert len(examples) == 9
    assert examples <= {item.input for item in task_set.items if item.subset == "rotating"}


def test_the_same_logs_give_the_same_topics_in_another_project(folder, tmp_path):
    again = project(tmp_path / "again", rows(range(600)))
    assert again.sql("from topic_models") == folder.sql("from topic_models")


def test_an_edit_changes_no_verdict_and_holds_from_the_next_version(folder):
    first, second, third = names(folder)
    verdict = folder.json("gate", "good")
    folder.json("topics", "--rename", first, "Geri ödeme")
    assert "keep the topics" in folder.run("topics", "--merge", second, third).out
    assert folder.json("gate", "good")["cells"] == verdict["cells"]
    rotated = folder.json("rotate")
    assert weights(rotated) == pytest.approx({"Geri ödeme": 1 / 3, third: 2 / 3})
    assert rotated["kept"] >= 65
    assert names(folder) == ["Geri ödeme", third, third]
    assert {item.stratum for item in items(folder, version="v1")} == {f"topic={one}" for one in (first, second, third)}
    assert folder.json("verify")["ok"]


def test_a_bad_edit_is_refused_and_changes_nothing(folder):
    first, second, _ = names(folder)
    assert "--merge" in folder.error("topics", "--rename", first, second)
    assert first in folder.error("topics", "--merge", f"{first}x", second)
    assert "--refit" in folder.error("topics", "--merge", "new", second)
    for name in ("a,b", "a=b", "new", " "):
        assert "cannot be called" in folder.error("topics", "--rename", first, name)
    assert not folder.json("topics")["edited"]


def test_traffic_that_fits_no_topic_is_new_everywhere_until_a_refit(folder):
    before = names(folder)
    folder.write("logs/later.jsonl", [*rows(range(600, 900, 2)), *rows(range(601, 900, 2), unrelated)])
    alarms = folder.json("monitor", status=1)["alarms"]
    assert "topic=new" in [alarm["group"] for alarm in alarms]
    since = {topic["name"]: topic["share_since"] for topic in folder.json("topics")["topics"]}
    assert since == pytest.approx({"new": 0.5} | dict.fromkeys(before, 1 / 6), abs=0.02)
    folder.run("shadow", "good")
    shadowed = folder.sql("select distinct attributes ->> 'topic' as topic from shadow_items")
    assert {row["topic"] for row in shadowed} == {"new", *before}
    assert set(weights(folder.json("rotate"))) == {"new", *before}
    assert folder.json("topics", "--refit")["refit"]
    assert "new" not in weights(folder.json("rotate"))
    assert not folder.json("topics")["refit"]


def test_a_few_requests_that_fit_no_topic_hold_up_no_shadow_verdict(folder):
    folder.write("logs/later.jsonl", [*rows(range(600, 894)), *rows(range(894, 900), unrelated)])
    assert "topic=new" not in str(folder.run("shadow", "good", "--json").json["reasons"])


def test_a_request_keeps_its_topic_when_its_log_moves_or_goes(folder):
    later = folder.write("logs/later.jsonl", rows(range(600, 900, 3)))
    folder.json("ingest")
    later.unlink()
    (folder.root / "logs/first.jsonl").rename(folder.root / "logs/moved.jsonl")
    first = names(folder)[0]
    assert weights(folder.json("rotate"))[first] == pytest.approx(3 / 7)
    folder.configure(task_set=SETTINGS | {"topics": 4})
    assert "Left out: 100 requests whose logs were gone before they got a topic." in folder.json("rotate")["notes"]


def test_cases_beside_the_logs_get_the_same_topics(folder):
    folder.write("cases.jsonl", [{"input": question(1001)}, {"input": unrelated(0)}])
    folder.configure(cases="cases.jsonl")
    cases = {item.input: item.attributes["topic"] for item in task_sets.load(folder.project).items if item.is_case}
    assert cases == {question(1001): names(folder)[2], unrelated(0): "new"}


def test_a_forgotten_request_leaves_no_row(folder):
    assert folder.json("forget", "r7")["rows"]["input_topics"] == 1
    assert sum(topic["requests"] for topic in folder.json("topics")["topics"]) == 599
    assert folder.json("verify")["ok"]


@pytest.mark.parametrize("turns", ["last", "all"])
def test_a_conversation_has_the_topic_of_all_that_the_user_said(tmp_path, turns):
    def chat(n):
        said = [("system", unrelated(0)), ("user", f"{question(n)} {n}"), ("assistant", "Sure?"), ("user", "yes")]
        return [{"role": role, "content": content} for role, content in said]

    logged = [{"id": f"r{n}", "input": chat(n), "output": "Done."} for n in range(300)]
    folder = project(tmp_path, logged, logs={"path": "logs", "turns": turns})
    pairs = {(int(item.request_id[1:].split("#")[0]) % 3, item.stratum) for item in items(folder)}
    assert len(pairs) == len({stratum for _, stratum in pairs}) == 3


def test_personal_data_is_in_no_table_and_no_example(tmp_path):
    logged = rows(range(300), lambda n: question(n) + " from vexlorqa at vexlorqa@example.com" * (n % 3 == 0))
    folder = project(tmp_path, [row | {"who": "vexlorqa"} for row in logged], privacy={"names": ["who"]})
    stored = "".join(str(pl.read_parquet(file).rows()) for file in folder.root.rglob("*.parquet"))
    shown = folder.run("topics").out
    assert "Email-001" in shown
    assert "vexlorqa" not in stored + shown
    assert not [name for name in names(folder) if "email" in name or "contact" in name]


def test_a_column_called_topic_comes_first_and_nothing_is_fitted(tmp_path):
    folder = project(tmp_path, [row | {"topic": ["a", None][n % 2]} for n, row in enumerate(rows(range(200)))])
    assert set(weights(folder.json("freeze"))) == {"a", "unknown"}
    assert not folder.sql("from topic_models")
    assert "no fitted topics" in folder.error("topics")


def test_init_proposes_topics_only_where_no_column_divides_the_requests(tmp_path):
    bare, divided = Folder(tmp_path / "bare"), Folder(tmp_path / "divided")
    bare.write("logs/1.jsonl", rows(range(900)))
    divided.write("logs/1.jsonl", [row | {"intent": "ab"[n % 2]} for n, row in enumerate(rows(range(900)))])
    assert divided.json("init")["strata"] == ["intent"]
    assert bare.json("init")["strata"] == ["topic"]
    assert all(row["open_items"] >= 20 or row["requests"] < 30 for row in bare.json("freeze")["strata"])
