"""Requests with no id count once however the exports overlap, and true repeats count every time."""

import random

import numpy as np
import pytest

from evalpipe.systems.run.logged import draw_task_set
from evalpipe.traffic.run import ingest
from evalpipe.traffic.shared_runs import first_sightings
from evalpipe_tests.ingesting import staged

# Every third request is the same greeting.
STREAM = [{"input": "hello" if number % 3 == 0 else f"question {number}"} for number in range(300)]


def distinct_requests(folder, exports, **logs):
    for number, rows in enumerate(exports):
        folder.write(f"logs/{number}.jsonl", rows)
    return len({row["request_id"] for row in staged(folder, path="logs", **logs)[0]})


@pytest.mark.parametrize(
    "spans",
    [
        [(0, 100), (60, 160)],
        [(60, 160), (0, 100)],
        [(0, 100), (96, 160)],
        [(0, 100), (30, 50)],
        [(30, 50), (0, 100)],
        [(0, 100), (100, 160)],
        [(0, 100), (50, 150), (80, 200), (50, 150)],
    ],
    ids=str,
)
def test_exports_that_overlap_count_each_request_once(folder, spans):
    expected = len({number for span in spans for number in range(*span)})
    assert distinct_requests(folder, [STREAM[start:end] for start, end in spans]) == expected


@pytest.mark.outside
def test_an_export_that_is_overwritten_by_a_later_window_adds_only_its_new_requests(folder):
    folder.configure(logs="export.jsonl", task_set={"sealed_fraction": 0})
    for start, end in [(50, 90), (0, 150), (10, 200)]:
        folder.write("export.jsonl", STREAM[start:end])
        assert ingest.run(folder.project).requests == (40 if end == 90 else end)
    assert {item.input for item in draw_task_set(folder.project).items} == {row["input"] for row in STREAM[10:200]}


def test_an_overlap_is_found_across_formats_and_whatever_the_index_column_says(folder):
    rows = [row | {"timestamp": 1_700_000_000 + at} for at, row in enumerate(STREAM)]
    lines = (f"{at},{row['input']},{row['timestamp']}\n" for at, row in enumerate(rows[60:160]))
    folder.write("logs/later.csv", ",input,timestamp\n" + "".join(lines))
    assert distinct_requests(folder, [rows[:100]]) == 160


def test_the_same_inputs_with_another_attribute_are_other_requests(folder):
    exports = [[row | {"tier": tier} for row in STREAM[:50]] for tier in ("free", "paid")]
    assert distinct_requests(folder, exports, attributes={"tier": "tier"}) == 100


@pytest.mark.parametrize("kinds", [2, 5, 50, 1000])
def test_repeats_by_chance_all_count_and_a_real_overlap_among_them_does_not(kinds):
    draw = random.Random(kinds)
    digests = [draw.getrandbits(64) for _ in range(kinds)]
    stream = np.array(draw.choices(digests, [1 / rank for rank in range(1, kinds + 1)], k=6000), np.uint64)
    assert len(set(first_sightings(stream, [200] * 30, 0))) == 6000
    windows = [stream[start : start + 600] for start in range(0, 5401, 450)]
    assert len(set(first_sightings(np.concatenate(windows), [600] * len(windows), 0))) == 6000
