"""`monitor` as a whole command over ten million generated requests, all in its window and in its comparison.

Method: DuckDB writes `traffic` and `request_metrics` straight into the store, in the contracts' columns, as an ingest
of that many lines would take minutes and is measured by itself. Only 4,000 of the requests are really read from a log,
so those are all that the task set and the tests on inputs draw on. Sessions have 4 requests, and there are 14 strata
and two systems. Every built-in metric and one of the user's own is set, and a tenth of the numbers were revised.
"""

import json

from evalpipe.monitoring.run import request_metrics
from evalpipe.store.contracts import contract
from evalpipe.store.engine import connect
from evalpipe_tests import served
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch

_DAYS = 28


def measure():
    count = scaled(10_000_000)
    with scratch() as folder:
        fill(folder, count)
        first, again = (evalpipe(folder, "monitor", "--json", statuses=(0, 1)) for _ in range(2))
    online = json.loads(first.out)["online"]
    assert sum(system["requests"] for system in online["systems"]) >= count
    assert (online["unavailable"], online["comparison"]["design"]) == ([], "together")
    return [
        Figure(f"monitor over {count:,} requests", first.seconds, "s", at_most=30),
        Figure(f"monitor over {count:,} requests, peak memory", first.megabytes, "MB", at_most=2000),
        Figure("monitor again, with nothing new", again.seconds, "s"),
    ]


def fill(folder, count):
    more = {"retried": "not parsed", "safety_violation": "not parsed", "metrics": {"length": "length(output)"}}
    served.write(folder, served.generate(sessions=1600, days=_DAYS), **more)
    folder.json("freeze")
    request_metrics.run(folder.project)
    flags = {"accepted": 60, "retried": 10, "escalated": 5, "resolved": 70, "safety_violation": 1, "format_failure": 2}
    numbers = {name: f"(hash(i, '{name}') % 100 < {percent})" for name, percent in flags.items()} | {
        "request_id": "md5(i::varchar)",
        "edit_distance": "hash(i, 1) % 1000 / 1000",
        "own": "json_object('length', hash(i, 2) % 500)",
    }
    requests = {
        "request_id": "md5(i::varchar)",
        "timestamp": f"to_timestamp({served.START} + i * {_DAYS * served.DAY / count})",
        "attributes": "json_object('language', 'l' || hash(i // 4, 3) % 12)",
        "input_digest": "hash(i) >> 1",
        "input_chars": "20 + i % 300",
        "failed": "hash(i, 4) % 100 = 0",
        "latency_ms": "200 + hash(i, 5) % 100000 / 50",
        "cost_usd": "hash(i, 6) % 1000 / 1e6",
        "session_digest": "hash(i // 4) >> 1",
        "system": "if(hash(i // 4, 7) % 2 = 0, 'v2', 'v1')",
        "file": "'logs/gone.jsonl'",
        "line": "i + 1",
    }
    folders = request_metrics.folders(folder.project)
    store_rows(folder, "traffic", 2, requests, f"range({count})", folders[:1])
    store_rows(folder, "request_metrics", 2, numbers | {"revision": "0"}, f"range({count})", folders)
    store_rows(folder, "request_metrics", 3, numbers | {"revision": "3"}, f"range(0, {count}, 10)", folders)


def store_rows(folder, table, number, values, rows, folders):
    columns = ", ".join(
        f'({values.get(one.name, "null")})::{one.type} as "{one.name}"' for one in contract(table).columns
    )

    def write(draft):
        with connect() as connection:
            connection.execute(f"copy (select {columns} from {rows} as numbers(i)) to '{draft}' (format parquet)")

    assert folder.project.store.create_with(table, f"{number:08}", write, *folders)
