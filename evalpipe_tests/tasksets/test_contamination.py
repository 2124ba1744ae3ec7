import csv
import json
import random

import pytest

from evalpipe.tasksets.contamination import Detector
from evalpipe.tasksets.item import Item

LONG = "My new card has still not arrived and I ordered it three weeks ago, what should I do?"
ITEMS = [
    Item("long", LONG),
    Item("short", "Where is my card?"),
    Item("named", "Contact-001 was charged twice for the same train ticket last Tuesday morning"),
    Item("japanese", "新しいカードがまだ届いていませんが、どうすればいいですか"),
    Item(
        "chat",
        [
            {"role": "system", "content": "You are the helpful assistant of a small bank."},
            {"role": "user", "content": "Hi"},
        ],
    ),
    *(Item(f"order{n}", f"Please tell me the delivery status of my order {n} today") for n in range(4100, 4140)),
]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (f"Example: {LONG}\nAnswer: ...", {"long"}),
        (LONG.upper().replace(" ", "\n  "), {"long"}),
        ("Q: my new card still hasn't arrived and I ordered it three weeks ago. What should I do", {"long"}),
        ("Ada Byron was charged twice for the same train ticket last Tuesday morning", {"named"}),
        (json.dumps({"input": ITEMS[3].input}), {"japanese"}),
        ("Please tell me the delivery status of my order 4107 today", {"order4107"}),
        ("Please tell me the delivery status of my order 4199 today", set()),
        ("You are the helpful assistant of a small bank. Users ask: where is my card?", set()),
        ("My new card has still not arrived", set()),
    ],
)
def test_an_item_is_found_through_light_edits_and_a_common_phrase_is_not(text, found):
    assert Detector(ITEMS).found_in([text]) == found


def test_an_item_is_found_wherever_it_lies_in_a_long_file():
    detector = Detector(ITEMS)
    for before in range(700, 1000, 7):
        assert detector.found_in(["filler " * before, LONG, "filler " * 900]) == {"long"}


def test_other_real_queries_on_the_same_subjects_are_rarely_taken_for_items(shared_data):
    with (shared_data / "banking77/queries.csv").open(newline="") as file:
        queries = sorted({row["text"] for row in csv.DictReader(file)})
    random.Random(0).shuffle(queries)
    detector = Detector([Item(str(number), text) for number, text in enumerate(queries[:300])])
    prompts = [queries[start : start + 10] for start in range(300, 2300, 10)]
    assert sum(bool(detector.found_in(examples)) for examples in prompts) <= 0.02 * len(prompts)
