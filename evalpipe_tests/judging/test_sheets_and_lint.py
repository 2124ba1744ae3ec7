import csv
import io
import json
from collections import Counter

import numpy as np
import pytest

from evalpipe.config.rules import Dimension
from evalpipe.judging.case import Case
from evalpipe.judging.family import families_in
from evalpipe.judging.lint import lint
from evalpipe.judging.padding import padded
from evalpipe.labelling.label_sheet import SheetRow, sheet_text
from evalpipe.labelling.sheet_choice import Offer, choose_review, choose_sample
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

OFFERS = [Offer(f"i{n}", f"s{n % 5}", (n + 3 * system) % 11 == 0) for n in range(120) for system in range(2)]
SEEN = {"late": "The reply gives a date after the deadline.", "timely": "The reply gives a date before it."}


def test_a_sample_has_one_output_an_item_from_every_stratum_and_more_failures():
    drawn, _ = choose_sample(OFFERS, 50, np.random.default_rng(0), used={"i0", "i1"})
    chosen = [offer for offer, flag in zip(OFFERS, drawn, strict=True) if flag]
    assert len({offer.item_id for offer in chosen} - {"i0", "i1"}) == len(chosen) == 50
    assert min(Counter(offer.stratum for offer in chosen).values()) >= 8
    assert sum(offer.suspect for offer in chosen) >= 15


def test_the_recorded_chances_are_the_true_ones():
    rng = np.random.default_rng(1)
    draws = [choose_sample(OFFERS, 30, rng) for _ in range(600)]
    seen, stated = np.mean([drawn for drawn, _ in draws], axis=0), np.array(draws[0][1])
    assert stated.sum() == pytest.approx(30)
    assert (np.abs(seen - stated) < 4 * np.sqrt(stated * (1 - stated) / 600)).all()


def test_a_small_pool_is_taken_whole():
    assert choose_sample(OFFERS[:20:2], 50, np.random.default_rng(0)) == ([True] * 10, pytest.approx([1] * 10))


def test_a_review_queue_has_a_control_for_every_three_disputes():
    disputed = [True] * 30 + [False] * 70
    for size, expected in [(None, {True: 30, False: 10}), (8, {True: 6, False: 2})]:
        assert Counter(disputed[place] for place in choose_review(disputed, size, np.random.default_rng(0))) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("=SUM(A1)", " +1", "-2+3", "@cmd", "\t=1", "a;=1+1", "a\n=1+1", "＝1", "a;＝1", 'a;"=1+1"'),
        *("a\n-2+3+cmd|' /C calc'!A0", "a\n- x+SUM(A1)", 'a\n"=1+1'),
    ],
)
def test_no_cell_of_a_sheet_becomes_a_formula(text):
    case = Case(Item("i0", text, context=text, attributes={"a": 1}), Output(text), "tone", "v1")
    written = sheet_text("sample-1", "a", [SheetRow("row-1", case, ["tone"])], ["tone"])
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(written, newline=""), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@＝"))]


def test_padding_keeps_json_as_it_was_but_for_its_longest_text():
    after = json.loads(padded('{"n": 1, "parts": [{"text": "The longest."}, "Short"]}'))
    assert after["parts"][0].pop("text").startswith("The longest. That is")
    assert after == {"n": 1, "parts": [{}, "Short"]}
    assert all(len(padded(text)) >= max(400, 2 * len(text)) for text in ("4", "[1]", "word " * 200))


@pytest.mark.parametrize(
    ("name", "question", "anchors", "kinds"),
    [
        ("deadline", "Does the reply meet the deadline?", SEEN, []),
        ("quality", "Does the reply meet the deadline?", SEEN, ["overall"]),
        (
            "useful",
            "How good is the answer?",
            {"1": "Very poor.", "2": "The answer is good"},
            ["overall", "adjectives"],
        ),
        ("form", "Is the output valid JSON?", SEEN, ["decidable"]),
        ("brief", "Is the reply under 100 words?", SEEN, ["decidable"]),
    ],
)
def test_the_lint_names_what_makes_a_dimension_weak(name, question, anchors, kinds):
    assert [advice.kind for advice in lint({name: Dimension(question=question, anchors=anchors)})] == kinds


@pytest.mark.parametrize(
    ("one", "other", "same_family"),
    [
        ("openai/gpt-4o-mini", "azure/o3", True),
        ("anthropic/claude-sonnet-4-5", "bedrock/us.anthropic.claude-3-haiku-20240307-v1:0", True),
        ("ollama/llama3.2", "openai/Meta-Llama-3-70B", True),
        ("openai/gpt-4o", "openai", True),
        ("openai/qwen2.5", "openai/gpt-4o", False),
        ("ollama/mistral", "ollama/llama3", False),
        ("openai/ours-a", "openai/ours-b", False),
    ],
)
def test_a_family_follows_the_model_and_not_who_serves_it(one, other, same_family):
    assert bool(families_in(one) & families_in(other)) == same_family
