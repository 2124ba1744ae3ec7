"""`score` after an edit of one case among 200, beside promptfoo's run of the same cases with all of them in its cache.

Both ask one local endpoint and compare its reply with each case's reference. They take turns, each as a whole process.
"""

import json
from statistics import median

from evalpipe_tests.benchmarks import peers
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch
from evalpipe_tests.endpoint import Endpoint, Reply

RUNS = 5


def questions(count):
    return [{"input": f"What is the answer to question {number}?", "reference": "42"} for number in range(count)]


def write_project(folder, cases, url):
    folder.write("cases.jsonl", cases)
    folder.configure(
        cases={"path": "cases.jsonl"},
        rubric={"correct": {"check": "equals"}},
        systems={"v1": {"model": "openai/any", "api_base": url}},
    )


def edit_one(folder, cases, number):
    cases[number] = cases[number] | {"input": f"And what about question {number}?"}
    folder.write("cases.jsonl", cases)


def _promptfoo(folder, cases, url):
    config = {
        "prompts": ["{{input}}"],
        "providers": [{"id": "openai:chat:any", "config": {"apiBaseUrl": url}}],
        "defaultTest": {"assert": [{"type": "equals", "value": "{{reference}}"}]},
        "tests": [{"vars": case} for case in cases],
    }
    folder.write("promptfooconfig.json", json.dumps(config))
    return lambda: peers.promptfoo(folder, "eval", "--no-progress-bar", "--no-table", "--no-share")


def measure():
    cases, ours, theirs = questions(scaled(200)), [], []
    with scratch() as folder, scratch() as peer_folder, Endpoint(Reply("42")) as endpoint:
        write_project(folder, cases, endpoint.openai)
        promptfoo = _promptfoo(peer_folder, cases, endpoint.openai)
        evalpipe(folder, "score", "v1")
        promptfoo()
        assert len(endpoint.requests) == 2 * len(cases)
        for run in range(RUNS):
            edit_one(folder, cases, run)
            ours.append(evalpipe(folder, "score", "v1"))
            before = len(endpoint.requests)
            theirs.append(promptfoo())
            assert len(endpoint.requests) == before, "promptfoo did not answer from its cache"
        calls = (len(endpoint.requests) - 2 * len(cases)) / RUNS
    yield Figure("system calls for each edit", calls, "calls", at_least=1, at_most=1)
    for what, measured in (("wall time", "seconds"), ("CPU time", "cpu_seconds")):
        our, their = (median(getattr(cost, measured) for cost in costs) for costs in (ours, theirs))
        yield Figure(f"{what}: {our:.2f} s, promptfoo's cache {their:.2f} s", their / our, "times as fast", at_least=1)
