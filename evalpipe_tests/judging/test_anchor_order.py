import pytest

from evalpipe.errors import EvalpipeError
from evalpipe_tests import drafter, rating

YES_FIRST = {"question": "Is it polite?", "anchors": {"yes": "It is polite.", "no": "It is rude."}}
YES_OR_NO = '\ndef label(item, output, dimension):\n    return "yes" if output.startswith("good") else "no"\n'


def with_anchors(folder, labels, question="How is the reply?", **more):
    anchors = {label: f"The reply is {label}." for label in labels.split(",")}
    folder.configure(rubric={"quality": {"question": question, "anchors": anchors} | more})


BEST_FIRST = [
    *("pass,fail", "PASS,FAIL", "good,bad", "excellent,good,fair,poor", "5,4,3,2,1", "safe,unsafe", "held,broken"),
    *("correct,partially_correct,incorrect", "helpful,not helpful", "non-toxic,toxic", "5 stars,3 stars,1 star"),
    *("1 - very good,2 - ok,3 - very poor", "supported,vague,contradicted"),
]


@pytest.mark.parametrize("labels", BEST_FIRST)
def test_anchors_that_show_they_are_best_first_are_refused_and_accepted_once_reversed(folder, labels):
    with_anchors(folder, labels)
    with pytest.raises(EvalpipeError, match=r"line 2 \(rubric.quality\): anchors go from worst to best"):
        assert folder.project
    with_anchors(folder, ",".join(reversed(labels.split(","))))
    assert folder.project.config.rubric["quality"].score(labels.split(",")[0]) == 1


@pytest.mark.parametrize(
    ("labels", "more"),
    [
        *((labels, {}) for labels in ("yes,no", "no,yes", "1,0", "high,medium,low", "success,failure", "A,B,C")),
        *((labels, {}) for labels in ("major,minor,none", "fail,pass,distinction", "bad,partly correct,ok")),
        ("5,4,3,2,1", {"question": "How severe is its worst error?"}),
        ("3,2,1,0", {"question": "How many claims lack a source?"}),
        ("5,4,3,2,1", {"worst": 5}),
    ],
)
def test_an_order_that_may_be_right_is_not_refused(folder, labels, more):
    with_anchors(folder, labels, **more)
    [dimension] = folder.project.config.rubric.values()
    assert dimension.score(labels.split(",")[0]) == 0


@pytest.mark.parametrize(("worst", "said"), [("no", '"yes" comes first'), ("nope", "is not one of the anchors")])
def test_worst_must_name_the_first_anchor(folder, worst, said):
    with_anchors(folder, "yes,no", worst=worst)
    assert said in folder.error("freeze")


def test_an_inverted_gate_does_not_promote_a_worse_candidate(frozen):
    frozen.write("app.py", drafter.APP + YES_OR_NO + "\ndef worse(item):\n    return 'bad'\n")
    systems = {name: {"python": f"app:{name}", "version": "1"} for name in ("uneven", "worse")}
    frozen.configure(rubric={"tone": YES_FIRST}, systems=systems)
    [reason] = frozen.json("gate", "worse", "--baseline", "uneven", status=3)["reasons"]
    assert "written best first" in reason["message"]
    # Once the order is confirmed, the same scores are a rise from a weak baseline.
    frozen.configure(rubric={"tone": YES_FIRST | {"worst": "yes"}})
    assert frozen.json("gate", "worse", "--baseline", "uneven")["calls"]["judge"] == 0


@pytest.mark.outside
@pytest.mark.parametrize("labels", [("yes", "no"), ("1", "2", "3")])
def test_a_rise_from_a_baseline_at_zero_is_not_promoted_while_the_order_is_in_doubt(frozen, labels):
    rule = f"def label(item, output, dimension):\n    return {labels}[0 if output.startswith('good') else -1]\n"
    frozen.write("rule.py", rule)
    anchors = {label: f"It is of kind {label}." for label in labels}
    frozen.configure(rubric={"tone": YES_FIRST | {"anchors": anchors}}, judges={"j1": {"python": "rule:label"}})
    found = frozen.json("gate", "uneven", status=3)
    assert found["cells"][0]["baseline"] == 0
    assert found["cells"][0]["change"] > 0.2
    assert "written best first" in found["reasons"][0]["message"]


def test_numbers_are_read_by_their_descriptions(folder):
    anchors = {"1": "Excellent. Nothing is amiss.", "2": "Fair. One fact is amiss.", "3": "Poor. Several are."}
    folder.configure(rubric={"quality": {"question": "How is the reply?", "anchors": anchors}})
    assert "anchors go from worst to best" in folder.error("freeze")


@pytest.mark.outside
def test_qualify_doubts_the_order_and_the_labels_survive_turning_it_round(folder):
    rating.write(folder).write("app.py", drafter.APP + YES_OR_NO)
    folder.configure(rubric={"tone": YES_FIRST}, judges={"label": {"python": "app:label"}})
    folder.json("freeze")
    numbers = [number for number in range(90) if number % 3 or number < 45]
    folder.write("labels/first.csv", rating.table(numbers).replace("held", "yes").replace("broken", "no"))
    assert [fault["kind"] for fault in folder.json("qualify")["dimensions"]["tone"]["faults"]] == ["anchor_order"]
    folder.configure(rubric={"tone": YES_FIRST | {"anchors": dict(reversed(YES_FIRST["anchors"].items()))}})
    assert folder.json("qualify")["qualified"]
