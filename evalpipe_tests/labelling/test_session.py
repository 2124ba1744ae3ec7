import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest import mock

import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.judging.run import agreement
from evalpipe.labelling.run import label_sheets
from evalpipe.labelling.run.label_sheets import SheetRequest
from evalpipe.labelling.run.labelling_session import LabellingSession
from evalpipe.labels.run import labels, notes, page_answers
from evalpipe.maintenance.run import forget
from evalpipe.results import as_json
from evalpipe.store.store import now
from evalpipe_tests.drafter import TONE
from evalpipe_tests.rating import REWORDED, fill, rows_of


def session_of(folder, rater, size=6, **request):
    session = LabellingSession(
        folder.project, SheetRequest([rater], size=size, on_page=True, **request), label_sheets.run
    )
    return session, [output.id for output in session.sheet().outputs]


def given(folder):
    """As the steps read them, which must be as `sql` shows them."""
    rows = sorted(labels.human_labels(folder.project)["rater", "id", "label"].rows())
    assert rows == sorted(tuple(row.values()) for row in folder.sql("select rater, id, label from labels"))
    return rows


@pytest.mark.outside
def test_the_page_and_the_exported_sheet_are_one_draw(project):
    session, ids = session_of(project, "ana")
    assert not (project.root / "labels").exists()
    [file] = label_sheets.run(project.project, SheetRequest(["ben"], size=6)).files
    assert {row["id"] for row in rows_of(project, file.path)} == set(ids)
    drawn = project.project.store.read("label_sheets")
    assert drawn["probability"].sum() == pytest.approx(6)
    hidden = {"logged", "picky", *drawn["system_id"], *drawn["item_id"]}
    assert not [word for word in hidden if word in json.dumps(as_json(session.sheet()))]


def test_undo_goes_back_one_answer_at_a_time_on_any_server(project):
    session, (first, second, *_) = session_of(project, "ana")
    session.answer(first, "tone", "held")
    session.answer(second, "tone", None)
    with mock.patch.object(page_answers, "now", return_value=now() - timedelta(hours=1)):
        last = session.answer(first, "tone", "broken").answers[-1]
    assert given(project) == [("ana", first, "broken")]
    other, _ = session_of(project, "ana")
    other.undo(last.answer)
    assert [one.label for one in session.undo(last.answer).answers] == ["held", None]
    assert given(project) == [("ana", first, "held")]


def test_raters_work_at_once_unseen_and_gold_gets_what_they_differ_on(project):
    def work(rater):
        session, ids = session_of(project, rater)
        for place, row in enumerate(sorted(ids)):
            session.answer(row, "tone", "broken" if place < {"ana": 2, "ben": 4}[rater] else "held")
        return json.dumps(as_json(session.sheet()))

    with ThreadPoolExecutor() as pool:
        seen_by_ana, _ = pool.map(work, ["ana", "ben"])
    assert "ben" not in seen_by_ana
    assert agreement.of_project(project.project).dimensions["tone"].people.kappa == pytest.approx(0.4)
    gold, ids = session_of(project, "Gold")
    assert [one.votes for one in gold.sheet().outputs] == [{"tone": {"broken": 1, "held": 1}}] * 2
    gold.answer(ids[0], "tone", "held")
    assert len(agreement.of_project(project.project).dimensions["tone"].people.disagreements) == 1
    assert session_of(project, "gold")[1] == ids


def test_another_sample_is_drawn_only_on_request(project):
    session, ids = session_of(project, "ana", size=2)
    for row in ids:
        session.answer(row, "tone", "held")
    assert session_of(project, "ana", size=2)[1] == ids
    assert project.project.store.read("label_sheets")["sheet"].n_unique() == 1
    assert len({one.id for one in session.next_sheet().outputs} - set(ids)) == 2


def test_a_label_is_tied_to_the_wording_that_the_page_showed(project):
    session, ids = session_of(project, "ana")
    project.configure(rubric={"tone": REWORDED})
    session.answer(ids[0], "tone", "held")
    assert (len(labels.human_labels(project.project)), len(labels.all_labels(project.project))) == (0, 1)
    assert session_of(project, "ana")[0].sheet().progress.answers == []


def test_only_an_anchor_on_the_raters_own_sheet_is_taken(project):
    session, ids = session_of(project, "ana")
    for wrong in [(ids[0], "tone", "hled"), (ids[0], "style", "held"), ("r1", "tone", "held")]:
        with pytest.raises(EvalpipeError, match=r"not an anchor|no longer on your sheet"):
            session.answer(*wrong)
    session.answer(ids[0], "tone", "held")
    with pytest.raises(EvalpipeError, match="review queue alone"):
        session.reveal(ids[0])


def test_a_file_may_not_contradict_its_raters_answer_on_the_page(project):
    [file] = label_sheets.run(project.project, SheetRequest(["ana"], size=6)).files
    session, ids = session_of(project, "ana")
    session.answer(ids[0], "tone", "held")
    fill(project, file.path, lambda row: "broken")
    with pytest.raises(EvalpipeError, match="gave this output held on the labelling page"):
        labels.human_labels(project.project, save=False)
    fill(project, file.path, lambda row: "held" if row["id"] in ids[:3] else "")
    assert session_of(project, "ana")[1] == [ids[0], *ids[3:]]


def test_the_judges_verdicts_come_after_an_answer_and_make_it_final(project):
    session, (row, *_) = session_of(project, "ana", review=True)
    with pytest.raises(EvalpipeError, match="Answer every question"):
        session.reveal(row)
    [answer] = session.answer(row, "tone", "broken").answers
    assert not [word for word in ("picky", "control") if word in json.dumps(as_json(session.sheet()))]
    assert [one.judge for one in session.reveal(row).verdicts[row]["tone"]] == ["picky", "label"]
    again, _ = session_of(project, "ana", review=True)
    assert list(again.sheet().progress.verdicts) == [row]
    for change in (lambda: again.undo(answer.answer), lambda: again.answer(row, "tone", "held")):
        with pytest.raises(EvalpipeError, match="are final"):
            change()


def test_an_open_page_lets_go_of_a_forgotten_request(project):
    session, (row, *others) = session_of(project, "ana")
    session.answer(row, "tone", "held")
    [request] = project.sql("select request_id from items join labels using (item_id)")
    forget.run(project.project, [request["request_id"]])
    with pytest.raises(EvalpipeError, match="no longer on your sheet"):
        session.answer(row, "tone", "held")
    assert [one.id for one in session.sheet().outputs] == others
    assert page_answers.AnswerLog(project.project).events().is_empty()


def output_of(folder, row):
    return folder.project.store.read("label_sheets").filter(id=row).row(0, named=True)


def row_about(folder, session, output):
    """The row of the session's sheet that shows this output."""
    rows = folder.project.store.read("label_sheets", session.sheet().sheet)
    return rows.filter(item_id=output["item_id"], system_id=output["system_id"])["id"].item()


def test_no_other_sheet_or_tab_takes_an_answer_after_the_verdicts(project):
    review, (skipped, answered, *_) = session_of(project, "ana", review=True, size=None)
    outputs = [output_of(project, row) for row in (skipped, answered)]
    tabs = [session_of(project, "Ana", size=100, systems=[output["system"]])[0] for output in outputs]
    rows = [row_about(project, tab, output) for tab, output in zip(tabs, outputs, strict=True)]
    [earlier] = tabs[1].answer(rows[1], "tone", "broken").answers
    review.answer(skipped, "tone", None)
    review.reveal(skipped)
    review.reveal(answered)
    for tab, row in zip(tabs, rows, strict=True):
        with pytest.raises(EvalpipeError, match="are final"):
            tab.answer(row, "tone", "held")
    with pytest.raises(EvalpipeError, match="are final"):
        tabs[1].undo(earlier.answer)
    assert rows[0] not in session_of(project, "ana", size=100, systems=[outputs[0]["system"]])[1]
    # As from a server that had checked just before the verdicts were shown.
    events = page_answers.AnswerLog(project.project).events()
    late = [row | {"answer": "late", "label": "held"} for row in events.filter(event="given").to_dicts()]
    page_answers.record(project.project, "given", late, events)
    assert given(project) == [("Ana", rows[1], "broken")]


@pytest.mark.parametrize("before", [None, "broken"])
def test_no_file_changes_an_answer_after_the_verdicts(project, before):
    session, (row, *_) = session_of(project, "ana", review=True)
    output = output_of(project, row)
    table = f"id,system,rater,tone\n{output['item_id']},{output['system']},ANA,{{}}\n"
    session.answer(row, "tone", None)
    project.write("labels/ana.csv", table.format(before or ""))
    session.reveal(row)
    project.write("labels/ana.csv", table.format("held"))
    assert labels.human_labels(project.project, save=False)["label"].to_list() == [before] * bool(before)
    assert "1 label came after" in agreement.of_project(project.project).notes[0]


@pytest.mark.outside
def test_the_verdicts_close_the_same_output_of_an_earlier_or_a_later_system(project):
    session, ids = session_of(project, "ana", review=True)
    output = next(output for row in ids if (output := output_of(project, row))["system"] == "good")
    names = {"good": "1", "earlier": "2", "later": "3"}
    project.configure(systems={name: {"python": "app:good", "version": version} for name, version in names.items()})
    project.json("score", "earlier")
    session.answer(output["id"], "tone", "broken")
    session.reveal(output["id"])
    project.write("labels/ana.csv", f"id,system,rater,tone\n{output['item_id']},earlier,ana,held\n")
    assert labels.human_labels(project.project, save=False)["label"].to_list() == ["broken"]
    project.json("score", "later")
    later, ids = session_of(project, "ana", size=100, systems=["later"])
    [row] = [row for row in ids if output_of(project, row)["item_id"] == output["item_id"]]
    with pytest.raises(EvalpipeError, match="are final"):
        later.answer(row, "tone", "held")
    assert label_sheets.run(project.project, later.request).sheet == later.sheet().sheet


def test_one_undo_withdraws_every_try_of_a_save(project):
    session, (first, second, *_) = session_of(project, "ana")
    for label in ("held", "broken"):
        session.answer(first, "tone", label, "a" * 32)
    last = session.answer(second, "tone", "held").answers[-1]
    assert session.answer(second, "tone", "held").answers[-1] == last
    session.undo(last.answer)
    assert session.undo("a" * 32).answers == []
    assert given(project) == []


def test_a_name_is_one_person_however_it_is_typed(project):
    session, ids = session_of(project, "Ana")
    session.answer(ids[0], "tone", "held")
    # Earlier versions kept the answers under the name as it was typed.
    store = project.project.store
    [stored] = store.read("page_answers").to_dicts()
    second = {name: output_of(project, ids[1])[name] for name in ("id", "item_id", "system_id")}
    store.append("page_answers", [stored | second | {"answer": "old"}], digest("Ana"), stored["sheet"])
    again, same = session_of(project, "ana")
    assert (same, len(again.sheet().progress.answers)) == (ids, 2)
    again.answer(ids[1], "tone", "broken")
    assert sorted(row["label"] for row in project.sql("select label from labels")) == ["broken", "held"]
    assert not {output.id for output in again.next_sheet().outputs} & set(ids)
    assert len(label_sheets.run(project.project, SheetRequest(["Ben", "ben"], size=6)).files) == 1
    assert not label_sheets.run(project.project, SheetRequest(["BEN"], size=6)).files[0].new


def disagree(project, count):
    raters = [session_of(project, rater, size=count) for rater in ("ana", "ben")]
    for (session, ids), label in zip(raters, ("held", "broken"), strict=True):
        for row in ids:
            session.answer(row, "tone", label)
    return raters[1][0]


@pytest.mark.outside
@pytest.mark.parametrize("asked", [{"rater": "gold"}, {"rater": "cem", "review": True}, {"rater": "cem"}])
def test_a_small_sheet_that_was_skipped_is_followed_by_the_next(project, asked):
    disagree(project, 2)
    session, [row] = session_of(project, size=1, **asked)
    session.answer(row, "tone", None)
    [other] = session.next_sheet().outputs
    assert output_of(project, other.id)["item_id"] != output_of(project, row)["item_id"]


def test_a_gold_sheet_follows_the_raters_answers(project):
    ben = disagree(project, 3)
    gold, ids = session_of(project, "gold")
    ben.answer(row_about(project, ben, output_of(project, ids[1])), "tone", "held")
    assert [output.id for output in gold.answer(ids[0], "tone", "held").outputs] == [ids[0], ids[2]]
    ben.answer(row_about(project, ben, output_of(project, ids[2])), "tone", "held")
    assert [output.id for output in gold.sheet().outputs] == [ids[0]]


@pytest.mark.outside
@pytest.mark.parametrize("chosen", ["held", "broken", None])
def test_a_file_that_differs_from_the_page_is_settled_on_the_page(project, chosen):
    [file] = label_sheets.run(project.project, SheetRequest(["ana"], size=6)).files
    session, (row, *_) = session_of(project, "ana")
    session.answer(row, "tone", "held")
    session.answer(session.next_sheet().outputs[0].id, "tone", None)
    fill(project, file.path, lambda filled: "broken" if filled["id"] == row else "")
    assert session_of(project, "ben")[1]
    session, _ = session_of(project, "ana")
    assert [(answer.id, answer.contested) for answer in session.sheet().progress.answers] == [(row, True)]
    assert "`evalpipe label --rater ana`" in project.error("agreement")
    assert not session.answer(row, "tone", chosen).answers[-1].contested
    assert labels.human_labels(project.project)["label"].to_list() == [chosen] * bool(chosen)
    assert {found["label"] for found in project.sql("select label from labels")} == {chosen} - {None}


def test_an_earlier_sheet_can_be_opened_again(project):
    session, ids = session_of(project, "ana", size=2)
    session.answer(ids[0], "tone", "held")
    first, _ = session.next_sheet().sheets
    assert [output.id for output in session.earlier_sheet(first).outputs] == ids
    with pytest.raises(EvalpipeError, match="not one of your sheets"):
        session.earlier_sheet(session_of(project, "ana", review=True)[0].sheet().sheet)


def test_notes_need_no_rubric_and_no_judge(project):
    project.configure(rubric={}, judges={}, gate={})
    session, ids = session_of(project, "ana", size=2, notes=True)
    session.note(ids[0], "Curt.", mark="bad")
    session.note(ids[0], "Rude to ayse@example.org", mark="bad")
    session.note(ids[1], "", mark="good")
    again, same = session_of(project, "Ana", size=2, notes=True)
    assert same == ids
    assert [(note.mark, note.note) for note in again.sheet().progress.notes] == [
        ("bad", "Rude to Email-001"),
        ("good", ""),
    ]
    assert (
        len({output_of(project, row)["item_id"] for row in [*ids, *(one.id for one in again.next_sheet().outputs)]})
        == 4
    )
    project.configure(rubric={"tone": TONE})
    assert given(project) == []
    assert labels.inclusion_probabilities(project.project, output_of(project, ids[0])["system_id"]) == {}


def test_a_note_on_a_question_is_its_raters_alone_and_is_no_answer(project):
    session, (row, *_) = session_of(project, "ana")
    assert session.note(row, "Neither anchor fits.", dimension="tone").answers == []
    assert [(note.dimension, note.mark) for note in notes.load(project.project)] == [("tone", None)]
    assert session_of(project, "ben")[0].sheet().progress.notes == []


def test_each_command_counts_the_labels_that_are_still_needed(project):
    disagree(project, 2)
    for command in (["agreement"], ["labels", "export"]):
        *_, needed, following = project.run(*command).out.splitlines()
        assert needed == "Labels still needed, for two raters on 50 items: 96 for tone."
        assert following.startswith("Next: ")
