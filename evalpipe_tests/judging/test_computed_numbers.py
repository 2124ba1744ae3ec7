import pytest

from evalpipe.calls.missing import Missing
from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError
from evalpipe.judging.case import Case
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.judging.run.judgments import judge_cases
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output


def scores(folder, function, pairs, **options):
    folder.configure(rubric={"d": {"question": "How good?", "python": function, "options": options}})
    cases = [Case(Item(str(n), "hi", reference=wanted), output, "d", "v1") for n, (wanted, output) in enumerate(pairs)]
    judgments = judge_cases(folder.project, resolve_judge(folder.project, None), cases, CallUsage())
    return [None if isinstance(one, Missing) else one.score for one in judgments]


def test_only_a_number_from_0_to_1_is_a_score(folder):
    folder.write("rules.py", "import json\ndef read(item, output):\n    return json.loads(output)\n")
    texts = ["0.25", "1", "false", "1.5", "-0.1", "NaN", "null", '"0.5"']
    assert scores(folder, "rules:read", [(None, Output(text)) for text in texts]) == [0.25, 1, 0, *[None] * 5]


def test_retrieval_is_scored_as_by_hand_and_missing_where_it_cannot_be(folder):
    found = Output("x", [{"id": "c"}, {"id": "a"}, {"id": "a"}, {"id": 7}])
    pairs = [(["a", "7", "z", "a"], found), ("z", found), ("a", Output("x", [])), ([], found), ("a", Output("x"))]
    assert scores(folder, "evalpipe.retrieval:recall_at_k", pairs, k=3) == [1 / 3, 0, 0, None, None]
    assert scores(folder, "evalpipe.retrieval:recall_at_k", pairs, k=4)[0] == 2 / 3
    assert scores(folder, "evalpipe.retrieval:reciprocal_rank", pairs) == [0.5, 0, 0, None, None]


def test_a_judged_dimension_still_needs_anchors(folder):
    folder.configure(rubric={"d": {"question": "How good?"}})
    with pytest.raises(EvalpipeError, match='"anchors" is missing'):
        _ = folder.project
