"""Whole commands on one worker and on two, with a real PostgreSQL and Redis. It needs the `workers` extra."""

import json
import os

import polars as pl

from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.run import ingest
from evalpipe_tests import calling, drafter
from evalpipe_tests.benchmarks.ingest import table_rows
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch
from evalpipe_tests.endpoint import Endpoint, Reply, verdict
from evalpipe_tests.folders import Folder
from evalpipe_tests.team import PASSWORD, PASSWORD_VARIABLE, Postgres, Redis, Team

LATENCY_S = 1
SYSTEMS = ("good", "also_good", "uneven")


def measure():
    os.environ[PASSWORD_VARIABLE] = PASSWORD
    with scratch() as top, Postgres() as postgres, Redis(top.root) as redis, Team(top.root, postgres, redis) as team:
        return [*_backfill(team), *_long_history(team)]


def _backfill(team):
    size, seconds = scaled(400), {}
    calls = size * len(SYSTEMS)
    history = drafter.write(
        Folder(team.root / "history"),
        drafter.requests(2 * size),
        task_set={"size": size, "sealed_fraction": 0, "strata": ["language"]},
    )
    history.json("freeze")
    for name in SYSTEMS:
        history.json("check", name)
    with Endpoint(Reply(verdict("held"), delay_s=LATENCY_S)) as endpoint:
        history.configure(judges={"slow": calling.model_at(endpoint, concurrency=8)})
        for count in (1, 2):
            store = Folder(history.root / "store").copy_to(team.root / f"store-{count}")
            history.configure(store=str(store.root))
            cost = evalpipe(team.deploy(history, count), "backfill", "slow", "--json")
            assert json.loads(cost.out)["calls"]["judge"] == calls
            seconds[count] = cost.seconds
    yield Figure(f"`backfill` of {calls:,} calls of {LATENCY_S} s, 8 in flight, on one worker", seconds[1], "s")
    yield Figure("two workers' speed against one's", seconds[1] / seconds[2], "times", at_least=1.7)


def _long_history(team):
    """Each ingest looks its requests up among all that are stored, which no worker takes over."""
    folder, count, parts, costs = Folder(team.root / "long"), scaled(100_000), 200, []
    folder.configure(logs={"path": "logs"})
    folder.write("logs/0.jsonl", list(table_rows(range(count))))
    folder.json("ingest")
    project = folder.project
    files = ingest.traffic_files(project)
    yield Figure("stored for each request", sum(file.stat().st_size for file in files) / count, "bytes")
    first = pl.read_parquet(files)
    for day, copies in ((1, range(0)), (2, range(3, parts + 3))):
        for number in copies:
            part = first.with_columns(request_id=pl.col("request_id") + f"-{number}")
            project.store.create("traffic", f"{number:08}", part, LogMapping.of(project).version)
        folder.write(f"logs/{day}.jsonl", list(table_rows(range(day * count, (day + 1) * count))))
        costs.append(evalpipe(folder, "ingest").cpu_seconds)
    what = f"CPU that each stored million adds to an `ingest`, at {parts * count:,} requests"
    yield Figure(what, (costs[1] - costs[0]) / (parts * count / 1e6), "s")
