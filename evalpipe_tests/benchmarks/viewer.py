"""How soon each view is on the screen in Chromium, with 50 attempts on 5,000 items.

The history is generated: one attempt is run and gated, and the others are copies, each with a tenth changed.
The viewer keeps no page and no rows between requests. Each view is opened five times, by turns.
"""

import json
import os
import time
from datetime import timedelta
from statistics import median

import polars as pl
from yarl import URL

from evalpipe.identity import digest
from evalpipe.store.store import now, records
from evalpipe.viewer.address import MOST_COLUMNS, link
from evalpipe.viewer.run.site import Site
from evalpipe_tests import reporting
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch
from evalpipe_tests.benchmarks.report import DIMENSIONS, PAINTED
from evalpipe_tests.browser import launched, visiting
from evalpipe_tests.viewing import ids_of

ATTEMPTS, ROUNDS = 50, 5


def copy_attempt(store, system_id, number):
    """Store its rows and its verdict under another id. A tenth of the outputs and scores change."""
    other, is_edited = digest(system_id, number), pl.col("item_id").hash(number) % 10 == 0
    changes = {
        "systems": {"first_run_at": pl.col("first_run_at") + timedelta(seconds=number)},
        "outputs": {"output": pl.when(is_edited).then(pl.col("output") + f" Edit {number}.").otherwise("output")},
        "scores": {"score": pl.when(is_edited).then(0.5).otherwise("score")},
        "check_results": {},
    }
    for table, columns in changes.items():
        for file in store.files(table, system_id):
            store.append(table, store.read_files(table, [file]).with_columns(system_id=pl.lit(other), **columns), other)
    turn = {"name": "v2", "system_id": other, "created_at": now()}
    store.create("attempts", f"{time.time_ns():020}-{other}", [turn], digest("v2"))
    [row] = records("decisions", store.read("decisions").filter(candidate_id=system_id))
    pairs = store.read_files("pairs", [store.path("pairs", row["decision_id"])])
    store.create("pairs", other, pairs.with_columns(decision_id=pl.lit(other)))
    row["decision"]["candidate"]["system_id"] = other
    store.append("decisions", [row | {"decision_id": other, "candidate_id": other, "decided_at": now()}], other)


def write(folder, items):
    with reporting.judge() as endpoint:
        checks = ["no_refusal", {"length": {"max": 2000}}]
        reporting.write(folder, endpoint, items, intents=10, languages=6, dimensions=DIMENSIONS, checks=checks)
        evalpipe(folder, "freeze")
        evalpipe(folder, "gate", "v2", statuses=(1,))
    [system_id] = ids_of(folder, "v2")
    for number in range(1, ATTEMPTS):
        copy_attempt(folder.project.store, system_id, number)


def views(folder):
    attempts, item_id = ids_of(folder, "v2"), folder.project.store.read("items")["item_id"][0]
    return {
        "the history": "/",
        "the verdicts": "/verdicts",
        "a verdict's report": f"/verdicts/{attempts[-1]}",
        "the items": "/items",
        f"a search of the changed items in {MOST_COLUMNS} columns": link(
            "/items", attempt=attempts[-MOST_COLUMNS:], show="changed", search="refund invoice"
        ),
        "one item": link(f"/items/{item_id}", attempt=attempts[-4:]),
        "quality against cost": link("/choose", system="v2"),
    }


def cpu_seconds(folder, address):
    """What the server spends on a page. Other work on the machine changes this far less than the wall time."""
    started = time.process_time()
    Site(folder.root).answer(URL(address))
    return time.process_time() - started


def figures_of(folder):
    addresses, server = views(folder), folder.start("view", "--port", "0", "--json")
    seconds = {name: [] for name in addresses}
    try:
        home = json.loads(server.stdout.readline())["link"].rstrip("/")
        with launched() as browser, visiting(browser, f"{home}/nothing") as seen:
            for name, address in [*addresses.items()] * ROUNDS:
                started = time.perf_counter()
                assert seen.page.goto(home + address).status == 200
                seen.page.evaluate(PAINTED)
                seconds[name].append(time.perf_counter() - started)
    finally:
        server.terminate()
        server.communicate()
    load = os.getloadavg()[0]
    spent = {name: median(cpu_seconds(folder, address) for _ in range(3)) for name, address in addresses.items()}
    return [
        *(Figure(f"Opening {name}, median", median(own), "s", 1) for name, own in seconds.items()),
        Figure("The slowest first opening", max(own[0] for own in seconds.values()), "s", 1),
        Figure("The machine's load average meanwhile", load, ""),
        *(Figure(f"The server's CPU time for {name}, median", own, "s") for name, own in spent.items()),
    ]


def measure():
    with scratch() as folder:
        write(folder, scaled(5000))
        return figures_of(folder)
