import csv
import io
import json
import textwrap

import pytest
import yaml

from evalpipe.judging.case import Case
from evalpipe.judging.example import Example
from evalpipe.judging.memorised import MemoryFinder
from evalpipe.judging.split import is_held_out
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

LABELLED = [
    ("Where is the card that I ordered in May?", 'It left on Monday.\nYou should have it "soon", René.', "held"),
    ("Why was I charged twice?", "That is your own fault, and I will not look into it for you.", "broken"),
    ("pin?", "No.", "broken"),
    ("refund", "Gladly!", "held"),
    ("卡在哪里", "不知道", "broken"),
]


def examples(rows=LABELLED):
    return [
        Example(Case(Item(f"{place:016x}", asked), Output(answer), "tone", "v1"), {"a": label, "b": label})
        for place, (asked, answer, label) in enumerate(rows)
    ]


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def shouted(rows):
    return textwrap.fill(" -> ".join(map(" | ".join, rows)).upper(), 20, break_long_words=False)


@pytest.mark.parametrize("written", [json.dumps, yaml.safe_dump, repr, as_csv, shouted])
@pytest.mark.parametrize("columns", [(0, 1, 2), (1, 2), (0, 2), (0, 1)])
def test_pasted_examples_are_found_however_they_are_written(written, columns):
    pasted = written([[row[column] for column in columns] for row in LABELLED])
    if written is yaml.safe_dump:
        pasted = yaml.safe_dump(yaml.safe_load(pasted), allow_unicode=True)
    assert MemoryFinder(examples()).found_in(f"Some examples:\n{pasted}") == set(range(len(LABELLED)))


def test_an_output_that_was_cut_short_or_is_named_by_its_id_is_found():
    long = " ".join(f"word{number}" for number in range(300))
    finder = MemoryFinder(examples([("a", long, "held"), ("b", "c", "broken")]))
    assert finder.found_in(f"{long[:200]}...") == {0}
    assert finder.found_in(f'BAD = ["{1:016x}"]') == {1}


def test_an_excerpt_gives_its_output_away_and_a_sentence_that_outputs_share_does_not():
    step, long = "Please open the Orders page and press Help.", [f"word{number}" for number in range(90)]
    rows = [(f"a{n}", f"Thank you for writing about case {n}. {step}", "held") for n in range(4)]
    finder = MemoryFinder(examples([*rows, ("b", " ".join(long), "broken")]))
    assert finder.found_in(f"about case 2. {step} => held") == {2}
    assert finder.found_in(" ".join(long[30:70])) == {4}
    assert not finder.found_in(f"A good reply says: {step} It may quote {' '.join(long[30:45])}.")


def test_ordinary_instructions_and_a_list_of_classes_give_nothing_away():
    classes = [f"card_problem_of_kind_{number}" for number in range(30)]
    rows = [(f"Please help me with problem number {n} today", name, "right") for n, name in enumerate(classes)]
    assert not MemoryFinder(examples(rows)).found_in(f"The classes are: {', '.join(classes)}.")
    finder = MemoryFinder(examples([*LABELLED, ("Card", "card", "held")]))
    assert not finder.found_in("Give no credit for length. A refund is never given for a card.")


def test_a_conversation_and_the_repeats_of_an_input_stay_in_one_part_and_two_thirds_are_held_out():
    parts = []
    for number in range(600):
        opening = {"role": "user", "content": f"My order is {number}."}
        later = [{"role": "system", "content": "Now is noon."}, opening, {"role": "assistant", "content": "Yes?"}]
        inputs = [f"my order is  {number}", [opening], [*later, {"role": "user", "content": "Cancel it."}]]
        [part] = {is_held_out(Item(f"{number}-{place}", asked)) for place, asked in enumerate(inputs)}
        parts.append(part)
    assert 370 < sum(parts) < 430
