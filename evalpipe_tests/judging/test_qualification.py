import json

import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError
from evalpipe.gate.run import corrections
from evalpipe.gate.run.gate_requests import ask
from evalpipe.judging.run import agreement, qualification
from evalpipe.judging.split import is_held_out
from evalpipe.labelling.run import label_sheets
from evalpipe.labels.run import labels
from evalpipe.results import as_json
from evalpipe.stats.scores import Scores
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter, gating, rating
from evalpipe_tests.endpoint import Endpoint, verdict
from evalpipe_tests.folders import Folder
from evalpipe_tests.rating import REWORDED, fill, rows_of, table

pytestmark = pytest.mark.outside


@pytest.fixture(scope="module")
def once(tmp_path_factory):
    folder = rating.write(Folder(tmp_path_factory.mktemp("labelled")))
    folder.json("freeze")
    folder.json("gate", "good", status=3)
    return folder


@pytest.fixture
def project(once, tmp_path):
    """`good` has been gated against `logged`, with no labels."""
    return once.copy_to(tmp_path / "project")


def read(folder, name=None, text=None):
    if name:
        folder.write(f"labels/{name}", text)
    return labels.human_labels(folder.project)


def qualified(folder, judge=None):
    measured = qualification.qualification_of(folder.project, judge)
    qualification.run(measured, measured.unmeasured(), CallUsage())
    return as_json(agreement.with_judge(measured))["dimensions"]["tone"]


def objection(folder, candidate="good"):
    return ask(folder.project, candidate, None, None, None).panel.unqualified().get("tone")


def export(folder, *raters, **more):
    return as_json(label_sheets.run(folder.project, label_sheets.SheetRequest(raters, **more)))


def test_the_gate_qualifies_its_judge_once_and_not_for_a_blocked_candidate(project, tmp_path):
    project.write("labels/first.csv", table())
    planned = project.json("gate", "good", "--dry-run")["calls"]
    assert not project.project.store.files("labels")
    assert project.json("gate", "raises", status=1)["calls"]["judge"] == 0

    runner = project.copy_to(tmp_path / "runner", without=["logs", "first.csv", ".evalpipe", "evalpipe.key"])
    first = runner.json("gate", "good")
    assert (first["verdict"], first["calls"]["judge"]) == ("promote", planned["judge"])
    assert planned["judge"] > 120
    assert runner.json("gate", "good")["calls"]["judge"] == 0
    assert runner.json("qualify")["calls"]["judge"] == 0
    assert runner.sql("select qualified, judge_kappa from qualifications") == [{"qualified": True, "judge_kappa": 1}]


def test_a_qualification_does_not_outlive_its_labels_its_judge_or_its_bar(project):
    read(project, "first.csv", table(wrong=range(3)))
    assert qualified(project)["qualified"]
    assert objection(project) is None
    project.configure(gate={"judge": "label", "min_kappa": 0.95})
    assert "must reach 0.95" in objection(project)
    project.configure(gate={"judge": "label"}, judges={"label": {"python": "app:lazy"}})
    assert "evalpipe qualify label" in objection(project)
    project.configure(judges={"label": {"python": "app:label"}})
    project.write("labels/first.csv", table(wrong=range(25)))
    assert "The raters' kappa is" in objection(project)


@pytest.mark.parametrize(
    ("judge", "numbers", "fault"),
    [
        ("lazy", range(60), "judge_disagrees"),
        ("impressed", range(60), "verbosity"),
        ("label", range(49), "too_few_labels"),
        ("label", [n for n in range(90) if n % 3 or n < 27], "one_sided_labels"),
    ],
)
def test_each_part_of_the_rule_turns_a_judge_down(project, judge, numbers, fault):
    project.write("labels/first.csv", table(numbers))
    found = qualified(project, judge)
    assert (found["qualified"], [one["kind"] for one in found["faults"]]) == (False, [fault])


def test_a_model_judge_is_probed_with_other_phrasings_and_an_outage_is_no_qualification(project):
    def first_listed(request):
        return verdict("held" if "best to worst" in request.text or "<output>\ngood" in request.text else "broken")

    project.write("labels/first.csv", table())
    with Endpoint(lambda request: "Sorry?" if "on this point" in request.text else first_listed(request)) as endpoint:
        judges = {"label": {"model": "openai/judge", "api_base": endpoint.openai}}
        project.configure(judges=judges, rubric={"tone": drafter.TONE | {"paraphrase": "Is it civil?"}})
        assert [one["kind"] for one in qualified(project)["faults"]] == ["missing", "order"]
        endpoint.script, before = first_listed, len(endpoint.requests)
        measured = qualified(project)
        probes = measured["probes"]
        assert len(endpoint.requests) - before == 60
        assert sum("Is it civil?" in request.text for request in endpoint.requests) == 60
    assert (probes["verbosity"]["status"], probes["paraphrase"]["status"]) == ("passed", "passed")
    assert "prefers the anchor that is listed first" in probes["order"]["message"]
    assert (measured["qualified"], [fault["kind"] for fault in measured["faults"]]) == (False, ["order"])


def test_labels_stay_with_the_wording_they_were_given_for(project):
    read(project, "first.csv", table(wrong=range(20)))
    project.configure(rubric={"tone": {**REWORDED, "anchors": {"rude": "One is rude.", "held": "None is."}}})
    assert read(project, "first.csv", table(wrong=range(19)).replace(",a,", ",anna,")).is_empty()
    (project.root / "labels/first.csv").rename(project.root / "labels/renamed.csv")
    assert read(project).is_empty()
    assert "120 labels given for an earlier wording" in objection(project)
    assert len(read(project, "second.csv", table(wrong=[1]).replace("broken", "rude"))) == 120
    before, now = as_json(agreement.of_project(project.project))["dimensions"]["tone"]["wordings"]
    assert (before["items"], before["agreed"], now["current"], now["agreed"]) == (60, False, True, True)


def test_a_label_stays_with_the_output_it_was_given_for(project):
    item = project.sql("select item_id from items where subset = 'rotating'")[0]["item_id"]
    [old] = read(project, "first.csv", f"id,system,rater,tone\n{item},good,a,held\n")["system_id"]
    project.configure(systems={"good": {"python": "app:good", "version": "2"}})
    corrected = read(project, "first.csv", f"id,system,rater,tone\n{item},good,a,broken\n")
    assert corrected["system_id", "label"].rows() == [(old, "broken")]
    afresh = read(project, "first.csv", f"id,system,round,rater,tone\n{item},good,2,a,held\n")
    assert afresh["label"].to_list() == ["held"]
    assert old not in afresh["system_id"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,rater,tone\nr1,a,held\nr2,a,hled", r'b.csv, row 3: "hled" is not an anchor of tone'),
        ("id,rater,tone\nr1,a,held\nr999,a,held", r'b.csv, row 3: "r999" is not the id'),
        ("id,rater,dimension,label\nr1,a,tnoe,held", r'b.csv, row 2: "tnoe" is not a dimension'),
        ("id,rater,tonne\nr1,a,held", r'b.csv, header: "tonne" is not a dimension'),
        ("id,rater,system,tone\nr1,a,god,held", r'b.csv, row 2: there is no system "god"'),
        ("id,rater,tone\nr0,a,held", r"a.csv, row 2 and labels/b.csv, row 2 label tone"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(project, text, message):
    project.write("labels/a.csv", table())
    with pytest.raises(EvalpipeError, match=message):
        read(project, "b.csv", text)
    assert not project.project.store.files("label_files")


def test_a_sealed_request_counts_like_any_other_and_never_shows(project):
    sealed = project.project.sealed_store.read("items")
    open_requests = {row["request_id"] for row in project.sql("from items where subset = 'rotating'")}
    project.write("labels/first.csv", table(range(120)))
    answer = project.json("qualify", "lazy")
    found = answer["dimensions"]["tone"]
    assert (found["items"], found["judged"], found["mistakes"]) == (120, 120, 40)
    learning = [request for request in open_requests if not is_held_out(Item("", f"question {request[1:]}"))]
    assert len(found["wrong"]) == sum(int(request[1:]) % 3 == 0 for request in learning)
    assert [group["group"] for group in found["groups"]] == ["language=en", "language=tr"]

    tables = [row["name"] for row in project.sql("show tables") if row["name"] != "items"]
    shown = json.dumps([answer, project.sql(" union all ".join(f"select to_json(t) from {name} t" for name in tables))])
    shown += "".join((project.root / file["path"]).read_text() for file in export(project, size=500)["files"])
    assert not [one for one in sealed["item_id"] if one in shown]
    assert not [one for one in sealed["request_id"] if f"<{one[1:]}>" in shown]
    assert all(f"<{one[1:]}>" in shown for one in open_requests)


def test_without_the_sealed_store_a_judge_is_held_to_every_label_or_to_none(project):
    project.configure(sealed_store="unmounted")
    read(project, "first.csv", table(range(120)))
    (project.root / "logs").rename(project.root / "away")
    with pytest.raises(EvalpipeError, match="neither the sealed store nor the logs"):
        qualified(project)
    (project.root / "away").rename(project.root / "logs")
    assert qualified(project)["judged"] == 120
    assert not (project.root / "unmounted").exists()


def test_sheets_are_blind_shared_never_overwritten_and_read_back(project):
    [first] = project.json("labels", "export", "--rater", "a")["files"]
    fill(project, first["path"])
    [second] = export(project, "b")["files"]
    rows = rows_of(project, second["path"])
    assert list(rows[0]) == ["id", "rater", "attributes", "input", "output", "tone", "evalpipe_sheet"]
    assert len({row["id"] for row in rows} & {row["id"] for row in rows_of(project, first["path"])}) == 50
    slip = next(row for row in rows if row["output"].startswith("bad"))
    fill(project, second["path"], lambda row: "held" if row["output"][0] == "g" or row == slip else "broken")
    given = read(project)
    assert (len(given), set(given["system"])) == (100, {"good", "logged"})
    assert qualified(project)["qualified"]
    chances = labels.inclusion_probabilities(project.project, given.filter(system="logged")["system_id"][0])
    bad = {row["item_id"] for row in project.sql("from outputs where output like 'bad%'")}
    assert len(chances) == 70
    assert min(chances[item] for item in bad) > max(chances[item] for item in chances.keys() - bad)

    filled = (project.root / first["path"]).read_bytes()
    assert export(project, "a")["outputs"] == 20
    assert (project.root / first["path"]).read_bytes() == filled

    [gold] = export(project, "gold")["files"]
    assert [row["output"] for row in rows_of(project, gold["path"])] == [slip["output"]]
    fill(project, gold["path"])
    assert export(project, "gold")["outputs"] == 0


def test_a_sheet_filled_in_after_a_rewording_is_for_the_wording_it_was_drawn_with(project):
    [sheet] = export(project, "a")["files"]
    project.configure(rubric={"tone": REWORDED})
    fill(project, sheet["path"])
    assert (len(read(project)), len(labels.all_labels(project.project))) == (0, 50)


def of_one_family(folder, **gate):
    config = {name: {"python": f"app:{name}"} for name in ("label", "picky")}
    config["picky"]["model"] = "openai/gpt-4o"
    systems = {"good": {"python": "app:good", "version": "1", "family": "gpt"}}
    folder.configure(judges=config, systems=systems, gate={"judge": "picky", **gate})
    folder.write("labels/first.csv", table())


def test_a_judge_of_the_systems_family_is_refused_unless_no_qualification_is_required(project):
    of_one_family(project)
    assert qualified(project)["qualified"]
    assert "same model family as good (gpt)" in objection(project)
    of_one_family(project, require_qualified_judge=False)
    assert "same model family" in " ".join(project.json("gate", "good")["notes"])


def test_a_panel_takes_the_outsiders_label_until_a_person_has_reviewed_a_dispute(project):
    def candidate_score():
        return next(cell["candidate"] for cell in project.json("gate", "good")["cells"] if cell["scope"] == "overall")

    of_one_family(project, second_judge="label")
    assert candidate_score() == pytest.approx(1)
    [queue] = export(project, review=True)["files"]
    outputs = [row["output"] for row in rows_of(project, queue["path"])]
    disputed = sum(output.startswith("good reply") and output.endswith("0") for output in outputs)
    assert len(outputs) - disputed == -(-disputed // 3) > 0
    fill(project, queue["path"], lambda row: "broken")
    assert 0.7 < candidate_score() < 0.99
    assert export(project, review=True)["outputs"] == 0


def test_label_studios_labels_on_a_recorded_system_count_where_the_dimension_applies(project):
    def task(number):
        result = [{"type": "choices", "from_name": "tone", "value": {"choices": [rating.right(number + 1)]}}]
        annotations = [{"completed_by": person, "result": result} for person in (1, 2)]
        return {"data": {"request": f"r{number}", "system": "filed"}, "annotations": annotations}

    said = {"held": "good", "broken": "bad"}
    project.write("filed.jsonl", [{"id": f"r{n}", "output": said[rating.right(n + 1)]} for n in range(110)])
    project.write("studio.json", json.dumps([task(number) for number in range(120)]))
    project.configure(
        systems={"filed": {"recorded": "filed.jsonl"}},
        labels={"path": "studio.json", "fields": {"id": "data.request"}},
        rubric={"tone": drafter.TONE | {"when": "language = 'en'"}},
    )
    found = qualified(project)
    assert (found["items"], found["absent"], found["judged"], found["judge_kappa"]) == (120, 10, 100, 1)


def test_one_person_is_one_rater_however_an_accent_was_saved(project):
    text = table(range(5)).replace(",a,", ",Zo\u00eb,").replace(",b,", ",Zoe\u0308,")
    assert set(read(project, "first.csv", text)["rater"]) == {"Zo\u00eb"}


def test_one_person_is_one_rater_however_the_name_is_capitalised(project):
    assert set(read(project, "first.csv", table(range(30)).replace(",b,", ",A,"))["rater"]) == {"a"}
    read(project, "second.csv", table(range(60)).replace(",a,", ",A,").replace(",b,", ",Gold,"))
    assert "two raters' labels, and there are 0" in objection(project)
    with pytest.raises(EvalpipeError, match="differently"):
        read(project, "third.csv", "id,rater,tone\nr1,A,broken\n")


def test_labels_from_a_review_queue_correct_no_score(project):
    of_one_family(project, second_judge="label")
    trial = trial_of(task_sets.load(project.project), "good")
    gating.compare(ask(project.project, "good", None, None, None), CallUsage())
    [queue] = export(project, review=True, systems=["good"])["files"]
    fill(project, queue["path"], lambda row: "broken")
    assert len(read(project).filter(system="good")) > 0
    scores = {"tone": Scores.of([1.0] * len(trial.task_set.items))}
    assert corrections.corrections_of(trial, scores) == {}
