"""A stratum or an outcome is the same however it was typed."""

import json
from collections import Counter

import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.tasksets.run import outcomes
from evalpipe.traffic.run import ingest
from evalpipe_tests.ingesting import traffic

STATUSES = ["fraud", " fraud ", "FRAUD", "Fraud\N{NO-BREAK SPACE}", "fine", " NULL"]


def logged(first, languages):
    return [{"id": at, "input": f"question {at}", "language": one} for at, one in enumerate(languages, first)]


def test_spellings_of_one_value_are_one_stratum_that_keeps_its_name(folder):
    folder.configure(logs="logs", task_set={"strata": ["language"], "sealed_fraction": 0})
    folder.write("logs/1.jsonl", logged(0, ["en", "en", "EN", " En ", "pt-BR", "pt-BR", "pt_br", "C", "C-", "-1", "1"]))
    ingest.run(folder.project)
    folder.write("logs/2.jsonl", logged(20, ["EN"] * 9))
    ingest.run(folder.project)
    expected = {"en": 13, "pt-BR": 3, "C": 1, "C-": 1, "-1": 1, "1": 1}
    assert Counter(json.loads(row["attributes"])["language"] for row in traffic(folder).values()) == expected


def read_outcomes(folder, join, outcome="status = 'fraud'"):
    predictions = {"outcome": outcome, "wait_days": 0, "costs": {"miss": 1, "false_alarm": 1}}
    folder.configure(logs={"path": "log.jsonl", "join": join}, predictions=predictions)
    outcomes.run(folder.project)
    stored = folder.project.store.read("outcomes").sort("read_at")
    return dict(stored["request_id", "positive"].rows())


@pytest.mark.parametrize("name", ["late.csv", "late.jsonl"])
@pytest.mark.parametrize("in_fields", [False, True])
def test_an_outcome_is_the_same_class_whatever_its_case_and_padding(folder, name, in_fields):
    rows = dict(zip("abcdAB", STATUSES, strict=True))
    folder.write("late.csv", "id,status\n" + "".join(f"{key},{status}\n" for key, status in rows.items()))
    folder.write("late.jsonl", [{"id": key, "status": status} for key, status in rows.items()])
    mapped = ({"path": name, "fields": {"bad": "status in ('fraud', 'abuse')"}}, "bad") if in_fields else (name,)
    assert read_outcomes(folder, *mapped) == {"a": True, "b": True, "c": True, "d": True, "A": False, "B": None}


def test_an_accent_that_is_stored_apart_from_its_letter_is_the_same_class(folder):
    folder.write("late.csv", "id,status\na,refuse\N{COMBINING ACUTE ACCENT}\nb,REFUSÉ\nc,refuse\n")
    assert read_outcomes(folder, "late.csv", "status = 'refusé'") == {"a": True, "b": True, "c": False}


def test_a_stray_text_among_numbers_is_named_by_its_id(folder):
    folder.write("late.csv", "id,amount\na,12\nb,#DIV/0!\nc,7.5\n")
    with pytest.raises(EvalpipeError, match='amount is text for the id "b"'):
        read_outcomes(folder, "late.csv", "amount > 10")
