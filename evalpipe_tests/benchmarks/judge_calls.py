"""`score` beside its peers: the same judge calls to the same local endpoint, 64 in flight, each as a whole process."""

import json
from dataclasses import replace
from statistics import median

from evalpipe_tests import drafter
from evalpipe_tests.benchmarks import peers
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch
from evalpipe_tests.endpoint import Endpoint, Reply

QUESTIONS = [f"Is rule {number} kept?" for number in range(4)]
IN_FLIGHT = 64
LATENCY_S = 0.2
_ANSWERS = {
    "evalpipe": {"reason": "It is polite.", "label": "held"},
    "phoenix": {"explanation": "It is polite.", "label": "held"},
    "promptfoo": {"reason": "It is polite.", "pass": True, "score": 1},
}


def _evalpipe(folder, rows, url):
    drafter.write(
        folder,
        rows,
        task_set={"size": len(rows), "sealed_fraction": 0},
        rubric={f"d{number}": drafter.TONE | {"question": question} for number, question in enumerate(QUESTIONS)},
        judges={"j1": {"model": "openai/any", "api_base": url, "concurrency": IN_FLIGHT}},
    )
    evalpipe(folder, "freeze")
    return lambda: evalpipe(folder, "score", "logged")


def _phoenix(folder, rows, url):
    cases = [{"question": one, "input": row["input"], "output": row["output"]} for row in rows for one in QUESTIONS]
    folder.write("cases.json", json.dumps(cases))
    return lambda: peers.script("phoenix_judging", url, folder.root / "cases.json", IN_FLIGHT)


def _promptfoo(folder, rows, url):
    judge = {"id": "openai:chat:any", "config": {"apiBaseUrl": url}}
    rubrics = [{"type": "llm-rubric", "value": f"{one} Input: {{{{input}}}}"} for one in QUESTIONS]
    config = {
        "prompts": ["{{output}}"],
        "providers": ["echo"],
        "defaultTest": {"options": {"provider": judge}, "assert": rubrics},
        "tests": [{"vars": {"input": row["input"], "output": row["output"]}} for row in rows],
    }
    folder.write("promptfooconfig.json", json.dumps(config))
    # Its database is made beforehand, as evalpipe's is by `freeze`.
    peers.promptfoo(folder, "list", "evals")
    quiet = ("--no-progress-bar", "--no-table", "--no-share")
    return lambda: peers.promptfoo(folder, "eval", "-j", str(IN_FLIGHT), *quiet)


_TOOLS = {"evalpipe": _evalpipe, "phoenix": _phoenix, "promptfoo": _promptfoo}


def _once(tool, calls, delay_s):
    """The cost of the calls, and of the same command again in a tool that remembers them."""
    rows = drafter.requests(calls // len(QUESTIONS))
    with scratch() as folder, Endpoint(Reply(json.dumps(_ANSWERS[tool]), delay_s=delay_s)) as endpoint:
        run = _TOOLS[tool](folder, rows, endpoint.openai)
        first = run()
        again = first if tool == "phoenix" else run()
        assert len(endpoint.requests) == len(rows) * len(QUESTIONS), (tool, len(endpoint.requests))
        assert not delay_s or endpoint.most_in_flight == IN_FLIGHT, (tool, endpoint.most_in_flight)
        return first, again


def costs(tool, calls, delay_s=0, runs=3):
    found = zip(*(_once(tool, calls, delay_s) for _ in range(runs)), strict=True)
    return [replace(each[0], seconds=median(one.seconds for one in each)) for each in found]


def _against(what, ours, peer, theirs, at_least=None):
    return Figure(
        f"{what}: {ours.seconds:.2f} s, {peer} {theirs.seconds:.2f} s",
        theirs.seconds / ours.seconds,
        "times as fast",
        at_least=at_least,
    )


def measure():
    few, many = scaled(1200), scaled(10_000)
    (small, small_again), (large, large_again) = costs("evalpipe", few), costs("evalpipe", many)
    phoenix = costs("phoenix", many)[0]
    yield _against(f"`score`, {many:,} calls", large, "Phoenix", phoenix, 5)
    yield _against(f"the same `score` again, {many:,} calls", large_again, "Phoenix", phoenix, 18)
    yield _against(f"`score`, {many:,} calls", large, "promptfoo", costs("promptfoo", many)[0], 8)
    yield Figure(f"memory at {many:,} calls", large.megabytes, "MB", at_most=400)
    per_call = 1000 * (large.cpu_seconds - small.cpu_seconds) / (many - few)
    yield Figure("CPU for each further call", per_call, "ms", at_most=0.4)
    theirs, cached = costs("promptfoo", few)
    yield _against(f"`score`, {few:,} calls", small, "Phoenix", costs("phoenix", few)[0], 2)
    yield _against(f"`score`, {few:,} calls", small, "promptfoo", theirs, 2)
    yield _against(f"the same `score` again, {few:,} calls", small_again, "promptfoo's cache", cached, 4)
    yield _against(f"the same `score` again, {many:,} calls", large_again, f"promptfoo's cache at {few:,}", cached, 4)
    waiting = -(-few // IN_FLIGHT) * LATENCY_S
    for tool in _TOOLS:
        beyond = costs(tool, few, LATENCY_S)[0].seconds - waiting
        what = f"{few:,} calls of 200 ms, beyond the {waiting:.1f} s of waiting: {tool}"
        yield Figure(what, beyond, "s", at_most=2.5 if tool == "evalpipe" else None)
    with scratch() as folder:
        yield Figure("`--help`", median(evalpipe(folder, "--help").seconds for _ in range(5)), "s", at_most=0.4)
