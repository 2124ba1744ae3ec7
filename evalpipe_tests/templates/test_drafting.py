import json
from collections import Counter
from statistics import mean

import pytest

from evalpipe.checks.running import run_checks
from evalpipe.errors import EvalpipeError
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import BUILT_IN
from evalpipe.store.workspace import open_workspace
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output, cleaned
from evalpipe.templates import write_template
from evalpipe.templates.drafting.project.app import drafts, judge


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_template("drafting", folder)
    return open_workspace(folder)


@pytest.fixture(scope="module")
def requests(project):
    return [json.loads(line) for line in (project.root / "logs/requests.jsonl").read_bytes().splitlines()]


@pytest.fixture(scope="module")
def items(requests):
    def item(request):
        pseudonymiser = Pseudonymiser(b"key", names=[request["contact"]["full_name"]])
        note, attributes = pseudonymiser.clean(request["note"]), {key: request[key] for key in ("tone", "language")}
        return Item(request["request_id"], note, attributes=attributes, replaced=pseudonymiser.replaced)

    return [item(request) for request in requests[:800]]


def shown(item):
    return {"input": item.input, "attributes": item.attributes}


def test_the_traffic_is_skewed_and_has_repeats_and_failures(requests):
    languages = Counter(request["language"] for request in requests)
    notes = Counter(request["note"] for request in requests)
    assert (len(languages), len({request["tone"] for request in requests})) == (10, 6)
    assert languages["en"] > 10 * languages["tr"] > 600
    assert len(notes) > 3000
    assert max(notes.values()) > 100
    assert 10 < sum(request["error"] is not None for request in requests) < 100


def test_personal_data_is_replaced_and_nothing_else_is(requests, items):
    for request, item in zip(requests, items, strict=False):
        contact, *sentences = item.input.splitlines()
        assert contact == "@Contact-001"
        for raw, clean in zip(request["note"].splitlines()[1:], sentences, strict=True):
            assert (raw != clean) == ("@" in raw or "+" in raw)


@pytest.mark.parametrize(("system", "failing"), [("v1", set()), ("v2", set()), ("v3", {"json_schema"}), ("v4", set())])
def test_only_v3_fails_a_check(project, items, system, failing):
    outputs = {
        item.item_id: cleaned(Output(getattr(drafts, system)(shown(item))), item, None, rules=BUILT_IN)
        for item in items
    }
    assert set(run_checks(project, items, outputs).filter(passed=False)["check_name"]) == failing


def test_v2_is_better_and_v4_is_better_except_in_formal_japanese(project, items):
    def score(system, dimension, among):
        labels = (judge.label(shown(item), system(shown(item)), dimension) for item in among)
        return mean(map(project.config.rubric[dimension].score, labels))

    for dimension in project.config.rubric:
        assert score(drafts.v1, dimension, items) < score(drafts.v2, dimension, items)
        assert score(drafts.v1, dimension, items) < score(drafts.v4, dimension, items)
    formal_japanese = [item for item in items if item.attributes == {"tone": "formal", "language": "ja"}]
    assert score(drafts.v4, "tone", formal_japanese) == 0 < score(drafts.v1, "tone", formal_japanese) - 0.5


def test_a_model_takes_the_place_of_the_functions(tmp_path):
    tour = write_template("drafting", tmp_path, "openai/a: b", "http://localhost:8080/v1")
    config = open_workspace(tmp_path).config
    callees = [*config.systems.values(), *config.judges.values()]
    assert {(callee.model, callee.api_base) for callee in callees} == {("openai/a: b", "http://localhost:8080/v1")}
    assert all((tmp_path / system.prompt).is_file() for system in config.systems.values())
    assert (config.task_set.size, config.task_set.min_per_group, config.task_set.reserve) == (60, 3, 60)
    assert "made up" in tour.introduction


def test_a_template_can_be_written_twice_but_overwrites_nothing(project, tmp_path):
    assert "made up" in write_template("drafting", project.root).introduction
    (tmp_path / "evalpipe.yaml").write_text("mine")
    with pytest.raises(EvalpipeError, match="new or empty folder"):
        write_template("drafting", tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_init_writes_a_template_and_a_tours_own_edit_is_no_obstacle_to_writing_it_again(folder):
    assert folder.json("init", "--template", "copy")["next"][:2] == ["evalpipe freeze", "evalpipe agreement"]
    first = (folder.root / "evalpipe.yaml").read_bytes()
    folder.write("evalpipe.yaml", (folder.root / "reworded/evalpipe.yaml").read_bytes())
    assert "cp -r reworded/. ." in folder.run("init", "--template", "copy").out
    assert (folder.root / "evalpipe.yaml").read_bytes() == first
    assert "Leave out either" in folder.error("init", "logs", "--template", "copy")
