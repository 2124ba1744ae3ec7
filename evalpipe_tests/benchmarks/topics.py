"""`freeze` with the stratum `topic`, beside the same freeze by the logs' own columns.

Method: the generated logs of the benchmark `freeze`, in which four inputs in five are distinct conversations.
"""

import json

from evalpipe_tests.benchmarks.freeze import SETTINGS, write_logs
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch


def measure():
    count, costs = scaled(1_000_000), []
    for strata in (["intent", "language"], ["topic"]):
        with scratch() as folder:
            folder.configure(**SETTINGS | {"task_set": {"size": 1000, "strata": strata}})
            write_logs(folder, 0, count)
            costs.append(evalpipe(folder, "freeze", "--json"))
            assert json.loads(costs[-1].out)["requests"] == count
    by_columns, by_topic = costs
    yield Figure(f"{count:,} lines to a set with topics", by_topic.seconds, "s")
    yield Figure("peak memory", by_topic.megabytes, "MB")
    yield Figure("against a set by columns", by_topic.seconds / by_columns.seconds, "times")
