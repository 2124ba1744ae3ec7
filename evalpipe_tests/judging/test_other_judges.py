from dataclasses import replace

import pytest

from evalpipe.calls.missing import Missing
from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError
from evalpipe.judging.case import Case
from evalpipe.judging.judge import judgment_keys
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.labels.label_table import once_each
from evalpipe.labels.run.label_tables import written_labels
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe_tests.calling import TONE, cases, judge, judge_in, project_with

STARS = {"question": "How good?", "anchors": {"1": "Poor.", "4": "Good."}}
RUBRIC = {"tone": TONE, "stars": STARS}
JUDGES = {"a": {"model": "openai/a"}, "b": {"model": "openai/b"}}


def labels(judgments):
    return [None if isinstance(judgment, Missing) else judgment.label for judgment in judgments]


def test_the_judge_is_the_named_one_the_gates_or_the_only_one(tmp_path):
    def chosen(name=None, **config):
        return resolve_judge(project_with(tmp_path, **{"rubric": RUBRIC, "judges": JUDGES, **config}), name)

    assert chosen("a", gate={"judge": "b"}).name == "a"
    assert chosen(gate={"judge": "b"}).name == "b"
    assert chosen(judges={"b": JUDGES["b"]}).name == "b"
    assert chosen(rubric={}) is None
    for config, message in [({}, "several judges"), ({"judges": {}}, "no judge"), ({"name": "aa"}, "Did you mean a")]:
        with pytest.raises(EvalpipeError, match=message):
            chosen(**config)


def test_all_that_a_judge_sees_is_in_the_key(tmp_path):
    resolved = resolve_judge(judge_in(tmp_path, rubric={"tone": TONE, "twin": TONE}, model="openai/a"), None)
    (case,) = cases(1)
    of_item = [{"input": "x"}, {"context": "x"}, {"reference": "x"}, {"attributes": {"a": 1}}]
    of_output = [{"text": "x"}, {"context": "y"}, {"tool_calls": [{"name": "x"}]}]
    variants = [case, replace(case, dimension="twin")]
    variants += [replace(case, item=replace(case.item, **change)) for change in of_item]
    variants += [replace(case, output=replace(case.output, **change)) for change in of_output]
    assert len(set(map(judgment_keys(resolved), variants))) == len(variants)


def test_a_function_judges_with_the_reference_and_the_systems_own_context(tmp_path):
    source = """
        def label(item, output, dimension):
            assert (item.reference, item.context, item.tone) == ("Ideal", "own", "dry")
            assert item.tool_calls == [{"name": "a"}]
            return {"tone": output, "stars": 4.0}[dimension]
    """
    item = Item("i0", "Ask", context="old", reference="Ideal", attributes={"tone": "dry"})
    output = Output("HELD", context="own", tool_calls=[{"name": "a"}])
    chosen = [Case(item, output, "tone", "v1"), Case(item, output, "stars", "v1")]
    chosen += [Case(item, replace(output, text="superb"), "tone", "v1"), *cases(1)]
    judgments = judge(
        judge_in(tmp_path, {"app.py": source}, RUBRIC, python="app:label"), chosen, call_usage := CallUsage()
    )
    assert labels(judgments) == ["held", "4", None, None]
    assert judgments[2].reply == "superb"
    assert "AttributeError" in judgments[3].why
    assert call_usage == CallUsage(judge=4, unknown_cost=4)


def test_a_computed_dimension_needs_no_judge_and_does_not_depend_on_one(tmp_path):
    files = {"app.py": "def stars(item, output): return 4 if output else 1", "l.csv": "id,system,tone\ni0,v1,slips"}
    computed = {"stars": {**STARS, "python": "app:stars"}}
    alone = project_with(tmp_path, files, rubric=computed)
    assert labels(judge(alone, cases(1, dimension="stars"), call_usage := CallUsage())) == ["4"]
    assert call_usage == CallUsage()
    mixed = judge_in(tmp_path, files, computed | {"tone": TONE}, recorded="l.csv")
    assert labels(judge(mixed, [*cases(1, "", "stars"), *cases(1), *cases(1, "Hi", "stars")])) == ["1", "slips", "4"]
    assert len({resolve_judge(project, None).dimension_versions["stars"] for project in (alone, mixed)}) == 1


@pytest.mark.parametrize(
    "table",
    [
        "id,system,tone,stars\ni0,v1,Held,4.0\nr0,,broken,\ni0,v1,held,",
        "id,system,dimension,label\ni0,v1,tone,held\ni0,v1,stars,4.0\nr0,,tone,broken\nr0,,stars,",
    ],
)
def test_recorded_labels_are_read_wide_or_long_and_belong_to_a_system(tmp_path, table):
    project = judge_in(tmp_path, {"l.csv": table}, RUBRIC, recorded="l.csv")
    item = Item("i0", "Ask", request_id="r0")
    chosen = [Case(item, Output("Same"), name, system) for system in ("v1", "logged") for name in RUBRIC]
    assert labels(judge(project, chosen)) == ["held", "4", "broken", None]
    assert len(set(map(judgment_keys(resolve_judge(project, None)), chosen))) == 4


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,tone\ni0,held\ni1,hled", r'l.csv, \w+ 3: "hled" is not an anchor of tone. Use broken, slips or held'),
        ("id,dimension,label\ni0,tnoe,held", r'l.csv, \w+ 2: "tnoe" is not a dimension.*Did you mean tone'),
        ("id,tone\ni0,held\ni0,slips", r"l.csv, \w+ 2 and l.csv, \w+ 3 label tone"),
        ("id,system,tone\ni0,v1,held\nr0,v1,slips", r"l.csv, \w+ 2 and l.csv, \w+ 3 label tone"),
        ("id,label\ni0,held", "has a label and no dimension"),
        ("id,tone\n,held", "has no id"),
        ("id,mood\ni0,held", "no row has a label"),
    ],
)
def test_a_faulty_label_table_is_named_by_row(tmp_path, table, message):
    case = Case(Item("i0", "Ask", request_id="r0"), Output("Hi"), "tone", "v1")
    with pytest.raises(EvalpipeError, match=message):
        judge(judge_in(tmp_path, {"l.csv": table}, RUBRIC, recorded="l.csv"), [case])


def test_two_raters_may_disagree(tmp_path):
    project = project_with(tmp_path, {"l.csv": "id,rater,tone\ni0,a,held\ni0,b,slips"}, rubric=RUBRIC)
    found = once_each(written_labels(project, tmp_path / "l.csv", {}, RUBRIC))
    assert [(label.rater, label.label) for label in found] == [("a", "held"), ("b", "slips")]


def test_a_judge_changes_with_the_modules_that_its_function_imports(tmp_path):
    def version(rules):
        files = {"app.py": "from rules import label", "rules.py": rules}
        return resolve_judge(judge_in(tmp_path, files, python="app:label"), None).dimension_versions

    assert version("label = min") == version("label = min") != version("label = max")
