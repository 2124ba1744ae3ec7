"""A gate after three years against one on the first day. The history is generated: real runs, and copies of them."""

import shutil
import time
from statistics import median

import polars as pl

from evalpipe.identity import digest
from evalpipe.pipeline.instance import open_instance
from evalpipe.pipeline.recovery import Recovery
from evalpipe.store.store import now, records
from evalpipe.systems.run.trials import RELEASES
from evalpipe_tests import drafter
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch

VERSIONS, JUDGES, REPEATS = 12, ("j1", "j2", "j3"), 3


def deploy(folder, **versions):
    folder.configure(systems={name: {"python": "app:good", "version": one} for name, one in versions.items()})


def begin(folder):
    drafter.write(
        folder,
        drafter.requests(2000),
        task_set={"size": 300, "strata": ["language"]},
        rubric={f"d{number}": drafter.TONE | {"question": f"Is {number} kept?"} for number in range(4)},
        judges={name: {"python": "app:label", "version": name} for name in JUDGES},
        gate={"require_qualified_judge": False, "judge": "j1"},
    )
    folder.json("freeze")


def release(folder, quarter):
    """The release before it is still configured, so that it can be run on the new items."""
    deploy(folder, live=f"q{quarter}", previous=f"q{quarter - 1}")
    return folder.json("gate", "live", "--release", f"q{quarter}")["candidate"]["system_id"]


def copy_system(store, system_id, number):
    """Its rows under another id, with a decision. One in four is a release, and a blocked one."""
    other, tag = digest(system_id, number), f"{system_id}-{number}" if number % 4 == 0 else None
    for table in ("systems", "outputs", "check_results", "scores"):
        for file in store.files(table, system_id):
            store.append(table, store.read_files(table, [file]).with_columns(system_id=pl.lit(other)), other)
    turn = {"name": "live", "system_id": other, "created_at": now()}
    store.create("attempts", f"{time.time_ns():020}-{other}", [turn], digest("live"))
    [row] = records("decisions", store.read("decisions", RELEASES).filter(candidate_id=system_id))
    changes = {"decision_id": other, "candidate_id": other, "question": other, "tag": tag, "verdict": "block"}
    store.append("decisions", [row | changes], RELEASES if tag else other)


def live_three_years(folder, systems):
    begin(folder)
    for quarter in range(VERSIONS):
        if quarter:
            folder.write(f"logs/quarter-{quarter}.jsonl", drafter.requests(2000, start=2000 * quarter))
            folder.json("rotate")
        system_id = release(folder, quarter)
        for judge in JUDGES[1:]:
            folder.json("score", "live", "--judge", judge)
        for number in range(len(range(quarter, systems, VERSIONS)) - 1):
            copy_system(folder.project.store, system_id, number)
    with open_instance(folder.project) as instance:
        Recovery(instance, folder.project).add_partitions()
        while not Recovery(instance, folder.project).report_work():
            pass


def gate_seconds(folders, *, fresh):
    """For each folder, the median of gates against the last release. They take turns, so that noise falls on all."""
    seconds = [[] for _ in folders]
    for repeat in range(REPEATS):
        for folder, own in zip(folders, seconds, strict=True):
            deploy(folder, live=f"candidate {fresh} {repeat}")
            if fresh:
                shutil.rmtree(folder.root / ".evalpipe")
            own.append(evalpipe(folder, "gate", "live").seconds)
    return map(median, seconds)


def measure():
    systems = max(scaled(500), VERSIONS)
    with scratch() as young, scratch() as old:
        begin(young)
        release(young, 0)
        live_three_years(old, systems)
        figures = []
        for where, fresh in (("", False), (", on a runner with no .evalpipe", True)):
            first, later = gate_seconds([young, old], fresh=fresh)
            figures.append(Figure(f"`gate` on a new store{where}", first, "s"))
            what = f"`gate` after {VERSIONS} set versions, {systems} systems and {len(JUDGES)} judges{where}"
            figures.append(Figure(what, later / first, "times that", at_most=1.5))
        return figures
