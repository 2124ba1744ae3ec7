import json

from markdown_it import MarkdownIt

from evalpipe.gate.result import GateResult
from evalpipe.releases.run.history import History
from evalpipe.report.markdown import verdict_markdown
from evalpipe.results import from_json
from evalpipe.systems.run.trials import baseline_of
from evalpipe.tasksets.run import task_sets


def test_a_score_is_traced_to_its_line_in_the_log(gated_once):
    decision = gated_once.json("lineage", "r1")
    assert (decision["candidate"]["name"], decision["decision"]["verdict"]) == ("good", "promote")
    assert decision["task_sets"][0]["logs"] == [{"file": "logs/first.jsonl", "items": 70}]

    command = gated_once.run("lineage").out.splitlines()[-1].partition("evalpipe ")[2].split()
    chain = gated_once.json(*command)
    line = (gated_once.root / chain["log"]["file"]).read_text().splitlines()[chain["log"]["line"] - 1]
    assert json.loads(line)["input"] == chain["item"]["input"]
    assert [(one["name"], one["scores"][0]["label"]) for one in chain["systems"]] == [
        ("good", "held"),
        ("logged", "held"),
    ]
    assert f"line {chain['log']['line']}" in gated_once.run(*command).out


def test_a_sealed_item_is_answered_as_one_that_does_not_exist(gated_once):
    sealed = next(item for item in task_sets.load(gated_once.project, unsealed=True).items if item.subset == "sealed")
    said = {
        gated_once.error("lineage", "r1", "--item", one).replace(one, "")
        for one in (sealed.item_id, sealed.request_id, "r999")
    }
    assert len(said) == 1


def test_the_elements_that_differ_are_named(gated):
    before = gated.json("lineage", "good")["system"]["system_id"]
    gated.configure(systems={"good": {"python": "app:good", "version": "1", "retrieval_snapshot": "march"}})
    assert gated.json("lineage", before, "good")["differs"] == ["retrieval_snapshot"]
    assert f"{before} differs in retrieval_snapshot" in gated.run("lineage", "good").out


def test_users_text_stays_text_in_the_markdown_verdict(gated_once):
    hostile = "a|b\n# <img src=x> ![i](http://x.example/a) **c** `d` _e_ &amp; \\"
    answer = History(gated_once.project).decisions[0]["decision"]
    plain = MarkdownIt().enable("table").render(verdict_markdown(from_json(GateResult, answer)))
    answer["reasons"][0]["message"] = answer["candidate"]["name"] = hostile
    for cell in answer["cells"]:
        cell["dimension"] = hostile
    page = MarkdownIt().enable("table").render(verdict_markdown(from_json(GateResult, answer)))
    assert [tag for tag in ("<img", "<a ", "<strong", "<em", "<h1") if tag in page] == []
    assert page.count("<td>") == plain.count("<td>")
    assert "<td>a|b # &lt;img src=x&gt;" in page
    assert "**c** `d` _e_ &amp;amp; \\</td>" in page


def test_a_released_system_can_be_called_under_a_new_name_and_not_once_it_has_changed(gated):
    for version, expected in (("1", ("renamed", True)), ("2", ("good", False))):
        gated.configure(systems={"renamed": {"python": "app:good", "version": version}})
        baseline = baseline_of(task_sets.load(gated.project), None)
        assert (baseline.system.name, baseline.callable) == expected
