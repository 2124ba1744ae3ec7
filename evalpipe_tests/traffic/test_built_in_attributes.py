import pytest

from evalpipe.errors import EvalpipeError
from evalpipe_tests.ingesting import staged, whole


def test_turns_retrieval_and_language_are_attributes_like_any_other(folder):
    turns = ["Hello there, how are you?", "Fine", "Kartım hâlâ gelmedi, ne zaman gelecek?"]
    chat = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(turns)]
    rows = [{"input": chat, "context": ["a"]}, {"input": "Where is my new card?", "context": []}, {"input": "42"}]
    folder.write("log.jsonl", [*rows, {"input": "42", "turns": 9, "context": "text"}])
    folder.configure(task_set={"strata": ["turns", "retrieval_hit", "detected_language"]})
    found, _ = staged(folder, path="log.jsonl")
    expected = [[2, True, "tr"], [1, False, "en"], [1, False, None], [9, True, None]]
    assert [list(one.attributes.values()) for one in whole(folder, found)] == expected
    assert [row["attribute_values"][:3] for row in found] == [
        [value if value is None else str(value).lower() for value in values] for values in expected
    ]


def test_empty_passages_are_no_retrieval_hit(folder):
    empty = [[""], [" \n", None], [{"id": "a", "text": ""}], {"page_content": "\u00a0"}, [{}], [[]], "\n"]
    full = [["", "a"], [{"id": "a"}], [{"text": ""}, {"text": "a"}], {"text": "a"}, "[a", [0]]
    folder.write("log.jsonl", [{"input": "a", "context": context} for context in empty + full])
    folder.configure(task_set={"strata": ["retrieval_hit"]})
    found, _ = staged(folder, path="log.jsonl")
    assert [row["attribute_values"][0] for row in found] == ["false"] * len(empty) + ["true"] * len(full)


def test_logs_that_lack_a_language_are_pointed_to_the_detected_one(folder):
    folder.write("log.jsonl", [{"input": "a"}])
    folder.configure(task_set={"strata": ["language"]})
    with pytest.raises(EvalpipeError, match="detected_language"):
        staged(folder, path="log.jsonl")
