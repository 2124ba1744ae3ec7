"""`monitor` as a command over a generated year: ten million requests, 26 releases, and drift in the last week.

Method: DuckDB writes a JSON Lines log for each fortnight, and its rows of `traffic` and `request_metrics` straight into
the store. The set's window is the first 51 weeks, so every request is counted and every log is sampled.
"""

import json

from evalpipe.monitoring.run import request_metrics
from evalpipe.store.engine import connect
from evalpipe_tests import drafter
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch
from evalpipe_tests.benchmarks.monitor import store_rows
from evalpipe_tests.releasing import release
from evalpipe_tests.served import DAY, START

_RELEASES, _DAYS, _STRATA = 26, 364, 12
_FILLER = "Hello, I have a question about the order that I placed last week, which has still not arrived:"


def measure():
    count = scaled(10_000_000)
    with scratch() as folder:
        fill(folder, count)
        cost = evalpipe(folder, "monitor", "--json", statuses=(1,))
    result = json.loads(cost.out)
    assert result["drift"]["content"]["risen"][0] == "solstice"
    assert result["goodhart"]["dimensions"][0]["releases"] == _RELEASES - 1
    return [
        Figure(f"monitor over {count:,} requests in {_RELEASES} releases", cost.seconds, "s", at_most=30),
        Figure("the same, CPU time", cost.cpu_seconds, "s"),
        Figure("the same, peak memory", cost.megabytes, "MB", at_most=2000),
    ]


def fill(folder, count):
    first = [
        row | {"timestamp": START + (_DAYS - 8) * DAY + at, "language": f"l{at % _STRATA}", "accepted": True}
        for at, row in enumerate(drafter.requests(system="r25"))
    ]
    drafter.write(
        folder,
        first,
        logs={"path": "logs/first.jsonl"},
        task_set={"size": 100, "strata": ["language"], "min_per_group": 2, "window_days": _DAYS},
        systems={f"s{number}": {"python": "app:good", "version": str(number)} for number in range(_RELEASES)},
        monitor={"accepted": "accepted"},
    )
    folder.json("freeze")
    request_metrics.run(project := folder.project)
    for number in range(_RELEASES):
        release(project, f"s{number}", f"r{number}")

    share = count // _RELEASES
    words = f"'{_FILLER} ' || translate((hash(i) % 100000000000)::varchar, '0123456789', 'abcdefg   ')"
    text = f"{words} || if(i > {count * (_DAYS - 7) // _DAYS} and hash(i // 4) % 3 = 0, ' solstice', '')"
    requests = {
        "request_id": "'q' || i",
        "timestamp": f"to_timestamp({START} + i * {_DAYS * DAY / count})",
        "attributes": f"json_object('language', 'l' || hash(i // 4, 3) % {_STRATA})",
        "input_digest": f"md5_number({text}) >> 65",
        "input_chars": "120",
        "failed": "false",
        "session_digest": "hash(i // 4) >> 1",
        "system": f"'r' || i // {share}",
        "file": f"'logs/' || i // {share} || '.jsonl'",
        "line": f"i % {share} + 1",
    }
    with connect() as connection:
        for number in range(_RELEASES):
            rows = f"range({number * share}, {(number + 1) * share}) as numbers(i)"
            file = folder.root / f"logs/{number}.jsonl"
            connection.execute(f"copy (select 'q' || i as id, {text} as input from {rows}) to '{file}' (format json)")
    folders, rows = request_metrics.folders(project), f"range({share * _RELEASES})"
    store_rows(folder, "traffic", 2, requests, rows, folders[:1])
    numbers = {"request_id": "'q' || i", "accepted": "hash(i, 9) % 100 < 60", "own": "'{}'", "revision": "0"}
    store_rows(folder, "request_metrics", 2, numbers, rows, folders)
