import pytest

from evalpipe.gate.correction import PeoplesScores, correct
from evalpipe.stats.scores import Scores
from evalpipe.tasksets.item import Item

# English is nine tenths of traffic and half of the items.
ITEMS = [
    Item(f"i{n:03}", "", stratum="l=en" if n < 100 else "l=tr", weight=9.0 if n < 100 else 1.0) for n in range(200)
]
OVERALL = "overall", None


def corrected(judge, people, chances=None, drawn=None):
    def by_id(values):
        return {ITEMS[n].item_id: value for n, value in values.items()}

    on_sheet = by_id(dict.fromkeys(people if drawn is None else drawn)) if chances else ()
    return correct(ITEMS, {}, Scores.of(judge), PeoplesScores(by_id(people), on_sheet, by_id(chances or {})), 2)


def test_a_sheet_enriched_with_failures_is_weighted_back():
    # The judge passes everything. One output in five fails, and those were four times as likely to be drawn.
    chances = {n: 0.5 if n % 5 == 0 else 0.125 for n in range(200)}
    people = {n: float(n % 5 > 0) for n in range(200) if n % 10 == 0 or n % 10 == 1}
    found = corrected([1.0] * 200, people, chances)
    assert (found.chosen, found.notes) == ("sheet", [])
    assert found.cells[OVERALL].score == pytest.approx(0.8)


def test_a_bias_in_one_stratum_counts_by_that_stratums_traffic():
    found = corrected([1.0] * 200, {n: float(n < 100) for n in [*range(15), *range(100, 160)]})
    assert found.cells[OVERALL].score == pytest.approx(0.9)
    assert [found.cells["stratum", name].score for name in ("l=en", "l=tr")] == [1, 0]
    assert found.chosen == "unknown"
    assert "assumed to have been picked at random" in found.notes[0]


def test_labels_picked_for_looking_wrong_do_not_spoil_a_sheet():
    sheet = dict.fromkeys(range(0, 200, 5), 1.0)
    found = corrected([1.0] * 200, sheet | dict.fromkeys(range(1, 200, 10), 0.0), dict.fromkeys(range(200), 0.2), sheet)
    assert (found.cells[OVERALL].score, found.labels) == (1, 40)
    assert "20 labelled outputs on no sheet went unused" in found.notes[0]


@pytest.mark.parametrize(
    ("labelled", "why"),
    [
        (range(0, 200, 4), "none of the 150 outputs that the judge scored 1"),
        (range(50), "none of the 100 outputs that are in l=tr"),
        (range(95, 104), "it takes 10"),
    ],
)
def test_labels_that_cannot_stand_for_the_outputs_give_no_score(labelled, why):
    found = corrected([float(n % 4 > 0) for n in range(200)], dict.fromkeys(labelled, 0.0))
    assert OVERALL not in found.cells
    assert why in found.notes[0]


def test_outputs_that_no_sheet_could_have_drawn_are_not_spoken_for():
    chances = {n: 0.5 for n in range(200) if n % 4}
    found = corrected([1.0] * 200, dict.fromkeys(range(1, 200, 2), 1.0), chances)
    assert OVERALL not in found.cells
    assert "50 outputs that no sheet could have drawn" in found.notes[0]


def test_with_every_output_labelled_the_score_is_the_peoples_own():
    found = corrected([1.0] * 199 + [None], {n: float(n >= 50) for n in range(200)})
    cell = found.cells[OVERALL]
    assert (found.chosen, cell.labels, cell.extra_labels) == ("all", 199, 0)
    assert cell.score == pytest.approx(0.55)
