"""What evalpipe adds around a judge call, against a local endpoint that answers at once."""

from evalpipe_tests import drafter
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch
from evalpipe_tests.endpoint import Endpoint, verdict

DIMENSIONS = 4


def score(calls):
    """The cost of `score` with so many judge calls to make, and of the same command again."""
    items = calls // DIMENSIONS
    with scratch() as folder, Endpoint(verdict("held")) as endpoint:
        drafter.write(
            folder,
            drafter.requests(items),
            task_set={"size": items, "sealed_fraction": 0},
            rubric={f"d{number}": drafter.TONE | {"question": f"Is {number} kept?"} for number in range(DIMENSIONS)},
            judges={"j1": {"model": "openai/any", "api_base": endpoint.openai, "concurrency": 64}},
        )
        evalpipe(folder, "freeze")
        first, again = (evalpipe(folder, "score", "logged") for _ in range(2))
        assert len(endpoint.requests) == items * DIMENSIONS
        return first, again


def measure():
    few, many = scaled(1200), scaled(10_000)
    (small, _), (large, again) = score(few), score(many)
    return [
        Figure(f"`score`, {few:,} judge calls", small.seconds, "s"),
        Figure(f"`score`, {many:,} judge calls", large.seconds, "s"),
        Figure(
            "CPU per further call", 1000 * (large.cpu_seconds - small.cpu_seconds) / (many - few), "ms", at_most=0.4
        ),
        Figure(f"memory at {many:,} calls", large.megabytes, "MB", at_most=400),
        Figure("the same `score` again", again.seconds, "s"),
    ]
