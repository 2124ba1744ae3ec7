"""A hundred checks: on many outputs, and in a gate."""

import json
import time

import yaml

from evalpipe.checks.run import check_results
from evalpipe.systems.run import trials
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run import task_sets
from evalpipe.templates import write_template
from evalpipe.templates.qc.listings import generate_log
from evalpipe.templates.qc.project.app import records
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch

CHECKS = 100


def prepare(folder, outputs):
    """The qc template, with its first checks repeated to make a hundred."""
    write_template("qc", folder.root)
    checks = yaml.safe_load((folder.root / "evalpipe.yaml").read_text(encoding="utf-8"))["checks"]
    folder.write("logs/listings.jsonl", generate_log(outputs))
    folder.configure(checks=(checks * 2)[:CHECKS], task_set={"size": outputs, "sealed_fraction": 0})
    evalpipe(folder, "freeze")


def seconds_to_check(count):
    """From outputs in memory to stored results and their summary."""
    with scratch() as folder:
        prepare(folder, count)
        trial = trials.trial_of(task_sets.load(folder.project), "v1")
        outputs = {item.item_id: Output(json.dumps(records.v1({"input": item.input}))) for item in trial.task_set.items}
        started = time.perf_counter()
        summaries = check_results.run(trial, outputs)
        seconds = time.perf_counter() - started
    assert (len(summaries), summaries[0].checked) == (CHECKS + 1, count)
    return seconds


def seconds_added_to_a_gate(count):
    with scratch() as folder, scratch() as bare:
        prepare(folder, count)
        folder.copy_to(bare.root).configure(checks=[])
        return evalpipe(folder, "gate", "v2").seconds - evalpipe(bare, "gate", "v2").seconds


def measure():
    count = scaled(10_000)
    return [
        Figure(f"{CHECKS} checks on {count:,} outputs, with the results stored", seconds_to_check(count), "s", 5),
        Figure(f"What {CHECKS} checks add to a gate of 300 items", seconds_added_to_a_gate(300), "s", 3),
    ]
