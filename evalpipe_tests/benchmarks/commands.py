"""Every way in, on a small project and on a wide one: 60 strata, 20 dimensions and long conversations."""

import random
import re
import shlex
import time
import zlib
from dataclasses import dataclass

from evalpipe_tests import drafter
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch
from evalpipe_tests.endpoint import Endpoint, verdict
from evalpipe_tests.folders import Folder
from evalpipe_tests.served_ui import LAUNCH_BACKFILL, ServedUi, eventually

APP = """
def reply(item):
    return f"Thank you for writing about {item.intent}. " + item.input[-1]["content"][:300]

def reworded(item):
    return reply(item).replace("Thank you", "Thanks")

def prefer(item, first, second, dimension):
    return "first" if len(first) < len(second) else "second"
"""
START = 1_790_000_000
ANY_VERDICT = (0, 1, 3)


@dataclass(frozen=True)
class Shape:
    name: str
    requests: int
    items: int
    intents: int
    languages: int
    dimensions: int
    turns: int


SHAPES = (Shape("small", 2000, 300, 4, 2, 4, 1), Shape("wide", scaled(20_000), scaled(1500), 10, 6, 20, 21))


def logs(shape, first):
    rng = random.Random(first)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(3000)]
    for number in range(first, first + shape.requests):
        turns = [" ".join(rng.choices(words, k=60)) + "." for _ in range(shape.turns + 1)]
        turns[0] += f" Write to buyer{number}@shop.example about order {number}."
        yield {
            "id": f"r{number}",
            "timestamp": START + 60 * number,
            "session": f"s{number // 2}",
            "intent": f"intent{rng.randrange(shape.intents)}",
            "language": f"language{rng.randrange(shape.languages)}",
            "input": [{"role": ("user", "assistant")[at % 2], "content": one} for at, one in enumerate(turns[:-1])],
            "output": turns[-1],
            "latency_ms": rng.randint(200, 900),
            "system": rng.choice(["a", "b"]),
            "accepted": rng.random() < 0.6,
        }


def write(folder, shape, url):
    folder.write("logs/first.jsonl", list(logs(shape, 0)))
    folder.write("app.py", APP)
    model = {"model": "openai/any", "api_base": url, "concurrency": 64, "price": {"input": 0.01, "output": 0.01}}
    folder.configure(
        logs={"path": "logs/*.jsonl"},
        task_set={"size": shape.items, "strata": ["intent", "language"], "min_per_group": 15, "reserve": 0},
        checks=["no_refusal", "no_pii"],
        rubric={f"d{at}": drafter.TONE | {"question": f"Is rule {at} kept?"} for at in range(shape.dimensions)},
        systems={name: {"python": f"app:{name}", "version": "1"} for name in ("reply", "reworded")},
        judges={
            "j1": model,
            "j2": model | {"version": "2"},
            "j3": model | {"version": "3"},
            "side": {"python": "app:prefer", "pairwise": True},
        },
        gate={"require_qualified_judge": False, "judge": "j1"},
        monitor={"accepted": "accepted"},
    )


def write_labels(folder, shape):
    ids = [row["item_id"] for row in folder.sql("from items where subset = 'rotating' limit 100")]
    rows = [
        {"id": one, "rater": rater} | {f"d{at}": ("broken", "held")[place % 3 > 0] for at in range(shape.dimensions)}
        for place, one in enumerate(ids)
        for rater in ("a", "b")
    ]
    folder.write("labels/generated.jsonl", rows)
    folder.configure(labels="labels/*.jsonl")


def steps(folder, shape):
    """Each command's arguments, with what has to happen between them."""
    yield from ("ingest", "freeze", "check reply", "gate reply --dry-run", "score logged", "gate reply --staged")
    yield from ("gate reply", "gate reply", "power reply --delta 0.05", "report", "lineage", "compare reply logged")
    yield from ("gate reworded --release v1", "labels export --rater a --rater b")
    write_labels(folder, shape)
    yield from ("agreement", "qualify j1", "backfill j2")
    folder.write("logs/second.jsonl", list(logs(shape, shape.requests)))
    yield from ("shadow reply", "monitor", "rotate", "sql 'from scores limit 9'", "verify", "forget r7")


def commands(folder, shape, endpoint):
    for command in steps(folder, shape):
        endpoint.requests.clear()
        cost = evalpipe(folder, *shlex.split(command), statuses=ANY_VERDICT)
        calls = f", {len(endpoint.requests):,} calls" if endpoint.requests else ""
        yield Figure(f"{shape.name}: `{command}`{calls}", cost.seconds, f"s, {cost.cpu_seconds:.1f} CPU s")


def from_python(folder, shape):
    """In a process that has imported everything, as a notebook has after its first call."""
    from evalpipe import api

    api.gate("reply", baseline="logged", project=folder.root)
    for what, call in {
        "gate, with new outputs to check": lambda: api.gate("reworded", baseline="logged", project=folder.root),
        "the same gate again": lambda: api.gate("reworded", baseline="logged", project=folder.root),
        "score, with nothing to do": lambda: api.score("reply", project=folder.root),
    }.items():
        started = time.perf_counter()
        call()
        yield Figure(f"{shape.name}: `api`, {what}", time.perf_counter() - started, "s")


def by_the_daemon(folder, shape, endpoint):
    folder.configure(shadow={"sensor": False})
    with ServedUi(folder) as ui:
        eventually(ui.answers)

        def partition():
            keys = ui.asset("scores", "partitionKeys")["partitionKeys"]
            return [key for key in keys if re.fullmatch(r"j3@\w+\|reply@\w+@v1", key)]

        wanted = {"assetSelection": [{"path": ["scores"]}], "partitionNames": eventually(partition)}
        endpoint.requests.clear()
        ui.query(LAUNCH_BACKFILL, wanted=wanted)
        runs = '{ runsOrError(filter: {tags: [{key: "dagster/partition", value: "%s"}], statuses: [SUCCESS]}) %s }'
        times = "{ ... on Runs { results { creationTime endTime } } }"
        [run] = eventually(lambda: ui.query(runs % (wanted["partitionNames"][0], times))["runsOrError"]["results"])
        what = f"{shape.name}: a backfill's run under the daemon, {len(endpoint.requests):,} calls"
        yield Figure(what, run["endTime"] - run["creationTime"], "s")


def label(request):
    return verdict("broken" if zlib.crc32(request.text.encode()) % 5 == 0 else "held")


def measure():
    for shape in SHAPES:
        with scratch() as outer, Endpoint(label) as endpoint:
            folder = Folder(outer.root / "project")
            write(folder, shape, endpoint.openai)
            yield from commands(folder, shape, endpoint)
            yield from from_python(folder, shape)
            yield from by_the_daemon(folder, shape, endpoint)
