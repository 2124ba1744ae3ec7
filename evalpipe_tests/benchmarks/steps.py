"""Reading generated conversations as steps: the memory for many, and how the time grows with their length."""

import json

from evalpipe_tests import agents
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch

POLICY = "Confirm the order's number before you change it, and say what you did. " * 40


def _write(folder, count, turns):
    with (folder.root / "log.jsonl").open("w") as file:
        for number in range(count):
            messages = agents.conversation(number * turns, ["find_order", "refund"] * (turns // 4))
            messages[0]["content"] = POLICY
            file.write(json.dumps({"id": f"c{number}", "input": messages}) + "\n")
    folder.configure(logs={"path": "log.jsonl", "turns": "all"}, task_set={"strata": ["step"]})


def _ingest_cpu(count, turns):
    with scratch() as folder:
        _write(folder, count, turns)
        return evalpipe(folder, "ingest").cpu_seconds


def measure():
    count = scaled(100_000)
    with scratch() as folder:
        _write(folder, count, 20)
        for command in ("ingest", "freeze"):
            cost = evalpipe(folder, command)
            what = f"`{command}`, {count:,} conversations of 20 assistant turns"
            yield Figure(what, cost.seconds, f"s, {cost.cpu_seconds:.0f} CPU s")
            yield Figure(f"{what}, peak memory", cost.megabytes, "MB", at_most=1000)
    start_up, steps = _ingest_cpu(2, 20), scaled(400_000)
    short, long = (_ingest_cpu(steps // turns, turns) - start_up for turns in (20, 400))
    yield Figure("CPU per step at 400 turns, against 20", long / short, "times", at_most=1.5)
