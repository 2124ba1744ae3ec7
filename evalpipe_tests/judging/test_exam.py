import json
import shutil

import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.run.gate_requests import ask
from evalpipe.judging.run import agreement, qualification
from evalpipe.judging.split import is_held_out
from evalpipe.results import as_json
from evalpipe.tasksets.item import Item
from evalpipe_tests import drafter, rating
from evalpipe_tests.endpoint import Endpoint, verdict
from evalpipe_tests.folders import Folder
from evalpipe_tests.rating import table

pytestmark = pytest.mark.outside

HELD_OUT = [number for number in range(120) if is_held_out(Item("", f"question {number}"))]
PASTED = [
    {"output": f"{'good' if number % 3 else 'bad'} old reply {number} <{number}>", "label": rating.right(number)}
    for number in range(60)
]


@pytest.fixture(scope="module")
def once(tmp_path_factory):
    folder = rating.write(Folder(tmp_path_factory.mktemp("exam")), requests=200)
    folder.json("freeze")
    return folder


@pytest.fixture
def project(once, tmp_path):
    return once.copy_to(tmp_path / "project")


def sit(folder, judge=None):
    measured = qualification.qualification_of(folder.project, judge)
    qualification.run(measured, measured.unmeasured(), CallUsage())
    result = as_json(agreement.with_judge(measured))
    return result["dimensions"]["tone"] | {"next": result["next"]}


def use(folder, wrong_on=(), name="mine", more=""):
    """Make the only judge one that passes the bad replies with these numbers."""
    body = f"int(output.split()[3]) in {sorted(wrong_on)} or output[0] == 'g'"
    folder.write("mine.py", f"{more}\ndef label(item, output, dimension):\n    return 'held' if {body} else 'broken'\n")
    folder.configure(judges={name: {"python": "mine:label"}}, gate={"judge": name})


def kinds(report):
    return [fault["kind"] for fault in report["faults"]]


@pytest.mark.parametrize("place", ["its prompt", "the rubric", "mine.py", "known.json", "labels/first.csv"])
def test_a_judge_that_has_memorised_its_labels_does_not_qualify(project, place):
    project.write("labels/first.csv", table())
    pasted = json.dumps(PASTED, indent=1)
    with Endpoint(lambda request: verdict("held" if "<output>\ngood" in request.text else "broken")) as endpoint:
        model = {"model": "openai/judge", "api_base": endpoint.openai}
        if place == "its prompt":
            project.write("judge.txt", pasted)
            project.configure(judges={"label": model | {"prompt": "judge.txt"}})
        elif place == "the rubric":
            anchors = {
                label: f"As in {[row['output'] for row in PASTED if row['label'] == label]}"
                for label in ("broken", "held")
            }
            project.configure(judges={"label": model}, rubric={"tone": drafter.TONE | {"anchors": anchors}})
        else:
            project.write("known.json", pasted)
            use(project, more=f"KNOWN = {pasted}" if place == "mine.py" else f"KNOWN = open({place!r})")
        report = sit(project)
        assert not endpoint.requests
    assert (report["qualified"], kinds(report), report["exam"]["memorised"]) == (False, ["memorised"], 60)
    assert f"given 60 of the 60 labelled outputs, in {place}" in report["faults"][0]["message"]
    assert report["next"]["command"] == "evalpipe labels export --rater a --rater b --size 50"
    assert report["next"]["advice"] in ask(project.project, "good", None, None, None).panel.unqualified()["tone"]


def test_a_judge_that_was_never_tuned_qualifies_on_fifty_labels_even_after_another_has_failed(project):
    project.write("labels/first.csv", table(range(40)))
    assert sit(project, "lazy")["next"]["labels_needed"] > 10
    assert sit(project, "label")["next"]["labels_needed"] == 10
    project.write("labels/first.csv", table(range(50)))
    report = sit(project, "label")
    assert (report["qualified"], report["judged"], report["exam"]["tuned"]) == (True, 50, False)


def test_trying_one_listed_judge_after_another_raises_the_bar_but_a_hopeless_one_does_not(project):
    project.write("labels/first.csv", table())
    misses = {"hopeless": range(60), "weak": range(0, 15, 3), "lucky": (0, 3), "right": ()}
    for name, wrong_on in misses.items():
        use(project, wrong_on)
        (project.root / "mine.py").rename(project.root / f"{name}.py")
    project.configure(judges={name: {"python": f"{name}:label"} for name in misses}, gate={"judge": "lucky"})
    assert kinds(sit(project, "hopeless")) == ["judge_disagrees"]
    assert sit(project.copy_to(project.root.with_name("other")), "lucky")["qualified"]

    assert kinds(sit(project, "weak")) == ["judge_disagrees"]
    report = sit(project, "lucky")
    assert (kinds(report), report["exam"]["tuned"]) == (["not_shown"], False)
    assert "after 1 failed qualification on them" in report["faults"][0]["message"]
    assert sit(project, "right")["qualified"]


def test_an_unchanged_judge_does_not_creep_past_the_margin_as_labels_are_added(project):
    use(project, (0, 3, 6))
    project.write("labels/first.csv", table(range(50)))
    assert kinds(sit(project)) == ["judge_disagrees"]
    project.write("labels/first.csv", table(range(72)))
    report = sit(project)
    assert (report["judge_kappa"] > 0.9, kinds(report)) == (True, ["not_shown"])
    project.write("labels/first.csv", table(range(200)))
    assert sit(project)["qualified"]


def test_a_changed_judge_is_measured_on_the_held_out_part_whose_mistakes_are_never_listed(project):
    project.write("labels/first.csv", table())
    use(project, range(120))
    first = project.json("qualify")["dimensions"]["tone"]
    listed = {int(mistake["output"].split()[3]) for mistake in first["wrong"]}
    assert listed
    assert (listed & set(HELD_OUT), first["mistakes"]) == (set(), 20)
    shown = project.run("qualify").out + json.dumps([first, project.sql("from qualifications")])
    assert not [number for number in HELD_OUT if f"<{number}>" in shown]

    use(project)
    report, labelled, held_out = sit(project), 60, sum(number < 60 for number in HELD_OUT)
    assert (kinds(report), report["judged"], report["exam"]["attempt"]) == (["too_few_labels"], held_out, 1)
    for _ in range(2):
        labelled += report["next"]["labels_needed"]
        project.write("labels/first.csv", table(range(labelled)))
        report = sit(project)
    assert (report["qualified"], report["exam"]["attempt"]) == (True, 1)


def test_attempts_are_counted_whatever_the_name_and_run_out(project):
    bad = [number for number in HELD_OUT if number % 3 == 0]
    project.write("labels/first.csv", table(range(100)))
    for attempt in range(6):
        use(project, bad[attempt:], name=f"judge{attempt}")
        assert sit(project)["exam"]["attempt"] == attempt
        shutil.rmtree(project.root / ".evalpipe")
    use(project, bad[5:], name="renamed", more="# The same judge in another file.")
    assert sit(project)["exam"]["attempt"] == 5
    use(project)
    report = sit(project)
    assert (kinds(report), report["judged"], report["next"]["labels_needed"]) == (["attempts_spent"], 0, 83)
    project.write("labels/first.csv", table(range(120)))
    report = sit(project)
    assert (report["judged"], report["exam"]["attempt"]) == (sum(number >= 100 for number in HELD_OUT), 1)
    [paper] = qualification.papers_of(qualification.qualification_of(project.project, None), ["tone"], save=False)
    assert paper.exam({}).round == 6


def test_an_edit_that_changes_no_label_does_not_make_a_judge_tuned(project):
    project.write("labels/first.csv", table())
    use(project, [3])
    assert (sit(project)["qualified"], sit(project)["mistakes"]) == (True, 1)
    use(project, [3], more="import math")
    assert (sit(project)["qualified"], sit(project)["judged"]) == (True, 60)
    use(project)
    assert sit(project)["exam"]["tuned"]


def test_a_tuned_judge_that_is_only_just_within_the_margin_is_asked_for_more_labels(project):
    project.write("labels/first.csv", table(range(120)))
    use(project, range(120))
    sit(project)
    use(project, [number for number in HELD_OUT if number % 3 == 0][:3])
    report = sit(project)
    assert report["judge_kappa"] > 0.9
    assert kinds(report) == ["not_shown"]
    assert report["next"]["labels_needed"] > 0
    assert "in round 1 of" in sit(project)["faults"][0]["message"]
    project.write("labels/first.csv", table(range(110)))
    assert "in round 2 of" in sit(project)["faults"][0]["message"]
