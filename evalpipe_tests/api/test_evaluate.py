import asyncio
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from evalpipe import api
from evalpipe_tests import drafter
from evalpipe_tests.endpoint import Endpoint, Reply

CASES = [{"input": f"double {number}", "reference": str(2 * number)} for number in range(12)]
CORRECT = {"correct": {"check": "equals"}}


def times(factor):
    return lambda item: str(factor * int(item.input.split()[-1]))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def test_functions_are_scored_and_no_file_is_left(here):
    def short(item, output):
        return len(output) < 2

    rubric = CORRECT | {"small": lambda item, output: int(output) < 6}
    result = api.evaluate(pl.DataFrame(CASES), times(2), checks=[short], rubric=rubric)
    assert dict(result.cells["dimension", "score"].rows()) == {"correct": 1, "small": 0.25}
    assert result.checks.filter(name="short")["failed", "blocks"].rows() == [(7, True)]
    assert result.outputs.row(5) == (
        "system", None, "double 5", "10", "10", None, ["short"], 1.0, 0.0,
    )  # fmt: skip
    assert not list(here.iterdir())


@pytest.mark.outside
def test_a_worse_function_is_blocked_though_its_code_is_the_baselines():
    assert api.evaluate(CASES, times(3), baseline=times(2), rubric=CORRECT).verdict == "block"
    better = api.evaluate(CASES, times(2), baseline=times(3), rubric=CORRECT)
    assert better.verdict == "promote"
    assert better.outputs.group_by("system").agg(pl.sum("score_correct")).sort("system").rows() == [
        ("baseline", 1),
        ("system", 12),
    ]


@pytest.mark.outside
def test_a_function_whose_captured_values_changed_gets_no_earlier_answer():
    state = {"factor": 2, "label": "held", "passes": True, "score": 1.0}

    async def system(item):
        await asyncio.sleep(0)
        return times(state["factor"])(item)

    def outcome():
        result = api.evaluate(
            CASES[1:],
            system,
            checks=[lambda *_: state["passes"]],
            rubric=CORRECT | {"tone": drafter.TONE, "own": lambda *_: state["score"]},
            judge=lambda *_: state["label"],
            keep="kept",
        )
        return [*result.cells["score"], result.checks["blocks"].any()]

    assert outcome() == [1, 1, 1, False]
    state.update(label="broken", passes=False, score=0.5)
    assert outcome() == [1, 0, 0.5, True]
    state.update(factor=3)
    assert outcome()[0] == 0


@pytest.mark.outside
def test_a_kept_folder_spares_a_models_calls_and_takes_the_prompt_from_here():
    Path("prompt.txt").write_text("Answer with a number.")
    with Endpoint(Reply("4")) as endpoint:
        model = {"model": "openai/any", "api_base": endpoint.openai, "prompt": "prompt.txt"}
        for cases in (CASES[:5], CASES[:6]):
            result = api.evaluate(cases, model, checks=[lambda *_: True], rubric=CORRECT, keep="kept")
        assert len(endpoint.requests) == 6
    assert result.outputs["score_correct"].to_list() == [0, 0, 1, 0, 0, 0]
    assert len(api.sql("select distinct item_id from outputs", project="kept")) == 6


@pytest.mark.outside
def test_a_pandas_frame_keeps_its_types_and_its_gaps():
    frame = pd.DataFrame({"q": ["a", "b"], "reference": [1, 2], "size": [1.5, np.nan], "tags": [np.array([1]), None]})
    result = api.evaluate(frame, lambda item: f"{item.size!r} {item.tags!r}", fields={"input": "q"})
    assert result.outputs["reference", "output"].rows() == [("1", "1.5 [1]"), ("2", "None None")]


@pytest.mark.outside
def test_missing_evidence_is_no_promote():
    def broken(*_):
        raise KeyError("oops")

    same = {"cases": CASES, "system": times(2), "baseline": times(2)}
    assert api.evaluate(**same, rubric={"tone": drafter.TONE}, judge=lambda *_: "held").verdict == "inconclusive"
    assert api.evaluate(**same, rubric={"own": lambda *_: float("nan")}).verdict == "inconclusive"
    assert api.evaluate(CASES, broken, baseline=times(2), rubric=CORRECT).verdict == "block"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cases": []}, "cases is empty"),
        ({"cases": "cases.csv"}, "Give a frame"),
        ({"cases": [{"input": "a"}, {"input": None, "reference": "b"}]}, "^Case 2 has no input"),
        ({"cases": [{"input": object()}]}, "^Case 1 holds"),
        ({"system": 3}, "Give a function"),
        ({"checks": ["equal"]}, '^checks.*: unknown check "equal"'),
        ({"rubric": {"tone": drafter.TONE}}, "Pass judge="),
        ({"rubric": [len]}, "rubric is no dict"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message, here):
    with pytest.raises(api.EvalpipeError, match=message):
        api.evaluate(**{"cases": CASES, "system": times(2)} | arguments)
    assert not list(here.iterdir())


def test_a_folder_with_other_files_is_not_written_to(here):
    (here / "cases.jsonl").write_text("mine")
    with pytest.raises(api.EvalpipeError, match="new or an empty folder"):
        api.evaluate(CASES, times(2), keep=here)
    assert [file.read_text() for file in here.iterdir()] == ["mine"]
