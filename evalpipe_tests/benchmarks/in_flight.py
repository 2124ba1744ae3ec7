"""A gate with default settings, whose candidate and judge are behind an endpoint that takes 0.5 s and states no quota.

The calls in flight are averaged over the whole command, start-up included.
"""

from evalpipe_tests.benchmarks.commands import ANY_VERDICT, SHAPES, write
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scratch
from evalpipe_tests.endpoint import Endpoint, Reply, verdict

LATENCY_S = 0.5


def reply_to(request):
    return Reply(verdict("held") if request.body["model"] == "judge" else "Thank you.", delay_s=LATENCY_S)


def measure():
    with scratch() as folder, Endpoint(reply_to) as endpoint:
        write(folder, SHAPES[0], endpoint.openai)
        folder.configure(
            systems={"reply": {"model": "openai/writer", "api_base": endpoint.openai}},
            judges={"j1": {"model": "openai/judge", "api_base": endpoint.openai}},
        )
        evalpipe(folder, "freeze")
        seconds = evalpipe(folder, "gate", "reply", statuses=ANY_VERDICT).seconds
    calls = len(endpoint.requests)
    return [
        Figure(f"a gate of {calls:,} calls", seconds, "s"),
        Figure("calls in flight on average", calls * LATENCY_S / seconds, "calls", at_least=32),
    ]
