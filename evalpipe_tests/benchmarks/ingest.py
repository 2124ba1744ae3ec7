"""Ingest as a whole command, on generated logs: a million lines, long conversations, trace formats, small files."""

import gzip
import json

import polars as pl

from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch
from evalpipe_tests.traces import DOCUMENT, START, WRITERS


def measure():
    return [*_table(), *_conversations(), *_small_files(), *(figure for name in WRITERS for figure in _traces(name))]


def _ingest(folder, requests, **logs):
    folder.configure(logs=logs)
    cost = evalpipe(folder, "ingest", "--json")
    assert json.loads(cost.out) == {"requests": requests, "new": requests, "duplicates": 0, "rejected": 0}
    return cost


def _write(folder, documents):
    with (folder.root / "log.jsonl").open("w") as file:
        file.writelines(json.dumps(document) + "\n" for document in documents)


def table_rows(numbers):
    return (
        {
            "id": f"r{number}",
            "timestamp": START + number,
            "intent": f"intent-{number % 8}",
            "input": [{"role": "user", "content": f"{number} {DOCUMENT}"}],
            "output": DOCUMENT,
            "context": [DOCUMENT],
            "latency_ms": 200 + number % 900,
        }
        for number in numbers
    )


def _table():
    count = scaled(1_000_000)
    with scratch() as folder:
        _write(folder, table_rows(range(count)))
        cost = _ingest(folder, count, path="log.jsonl", attributes={"intent": "intent", "hit": "len(context) > 0"})
    yield Figure(f"{count:,} lines of 1.2 kB", cost.seconds, "s")
    yield Figure(f"{count:,} lines, peak memory", cost.megabytes, "MB", at_most=1000)


def _conversations():
    count = scaled(20_000)
    with scratch() as folder:
        with gzip.open(folder.root / "log.jsonl.gz", "wt", compresslevel=1) as file:
            file.writelines(json.dumps(row | {"input": row["input"] * 120}) + "\n" for row in table_rows(range(count)))
        cost = _ingest(folder, count, path="log.jsonl.gz")
    yield Figure(f"{count:,} conversations of 120 turns, gzipped", cost.seconds, "s")
    yield Figure(f"{count:,} conversations, peak memory", cost.megabytes, "MB", at_most=1000)


def _small_files():
    count = scaled(3000)
    for kind in ("csv", "ndjson", "parquet"):
        with scratch() as folder:
            (logs := folder.root / "logs").mkdir()
            for number in range(count):
                rows = pl.DataFrame({"id": f"{number}-{row}", "input": f"Question {row}"} for row in range(20))
                getattr(rows, f"write_{kind}")(logs / f"{number}.{kind}")
            yield Figure(f"{count:,} .{kind} files of 20 rows", _ingest(folder, 20 * count, path="logs").seconds, "s")


def _traces(name):
    """Time per trace is taken beyond a run of ten, which is all start-up."""
    costs = {}
    for count in (10, quarter := scaled(25_000), whole := 4 * quarter):
        with scratch() as folder:
            _write(folder, (part for number in range(1, count + 1) for part in WRITERS[name](number)))
            costs[count] = _ingest(folder, count, path="log.jsonl", format=name)
    per_trace = {count: (costs[count].cpu_seconds - costs[10].cpu_seconds) / count for count in (quarter, whole)}
    yield Figure(f"{whole:,} {name} traces", costs[whole].seconds, "s")
    yield Figure(f"{whole:,} {name} traces, peak memory", costs[whole].megabytes, "MB", at_most=1000)
    growth = per_trace[whole] / per_trace[quarter]
    yield Figure(f"{name}: CPU per trace, against a quarter as many", growth, "times", at_most=1.5)
