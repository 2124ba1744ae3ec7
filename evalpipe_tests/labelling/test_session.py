import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest import mock

import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.judging.run import agreement
from evalpipe.labelling.run import label_sheets
from evalpipe.labelling.run.label_sheets import SheetRequest
from evalpipe.labelling.run.labelling_session import LabellingSession
from evalpipe.labels.run import labels, page_answers
from evalpipe.maintenance.run import forget
from evalpipe.results import as_json
from evalpipe.store.store import now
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
