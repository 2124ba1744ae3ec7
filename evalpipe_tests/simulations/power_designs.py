"""Generated projects with noisy systems and logs, on which a forecast is held against real gates."""

from dataclasses import dataclass, field, replace

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.run import decisions, steps
from evalpipe.gate.run.gate_requests import ask
from evalpipe.systems.run import outputs
from evalpipe_tests.simulations.gate_designs import FOUR_ANCHORS, REFERENCE_WEIGHTS

# As in gate_designs.py, an item has a latent quality, and each system adds its own luck.
APP = """
import random
from statistics import NormalDist

CUTS = [NormalDist().inv_cdf(sum({shares}[:end])) for end in range(1, len({shares}))]

def luck(*seed):
    return random.Random(repr(seed)).gauss(0, 1)

def label(item, output, dimension):
    quality = 0.58**0.5 * luck(item.input, dimension) + 0.42**0.5 * luck(output, dimension)
    return f"a{{sum(quality > cut for cut in CUTS)}}"
"""
SYSTEM = """
def {name}(item):
    return {{"output": f"{name} on {{item.input}}", "cost_usd": 0.002}}
"""


@dataclass(frozen=True)
class Project:
    requests: int
    size: int = 150
    weights: tuple[float, ...] = (0.7, 0.2, 0.1)
    dimensions: int = 2
    labels: tuple[float, ...] = FOUR_ANCHORS
    """The share of each anchor, worst first."""
    gate: dict = field(default_factory=dict)
    repeats: int = 1

    def write(self, folder, candidates=2, **task_set):
        """Its systems are `old`, which is the baseline, and `new0`, `new1` and so on, which are as good."""
        topics = [topic for topic, weight in enumerate(self.weights) for _ in range(round(weight * self.requests))]
        rows = [{"id": f"r{n}", "input": f"question {n}", "topic": f"t{topic}"} for n, topic in enumerate(topics)]
        names = ["old", *(f"new{number}" for number in range(candidates))]
        anchors = {f"a{rank}": f"It is of rank {rank}." for rank in range(len(self.labels))}
        folder.write("logs/first.jsonl", rows)
        folder.write("app.py", APP.format(shares=self.labels) + "".join(SYSTEM.format(name=name) for name in names))
        folder.configure(
            logs={"path": "logs/*.jsonl"},
            task_set={"size": self.size, "strata": ["topic"]} | task_set,
            rubric={
                f"d{n}": {"question": f"How good is part {n}?", "anchors": anchors} for n in range(self.dimensions)
            },
            systems={name: {"python": f"app:{name}", "version": "1", "repeats": self.repeats} for name in names},
            judges={"j1": {"python": "app:label"}},
            gate={"require_qualified_judge": False, "baseline": "old"} | self.gate,
        )
        folder.json("freeze")
        return folder


REFERENCE = Project(30_000, 435, REFERENCE_WEIGHTS, 4)


def real_gate(folder, candidate, *, staged=False):
    """Run a gate through its steps, which spares a Dagster run. Return its result and its calls."""
    request, usage = ask(folder.project, candidate, None, None, None, staged=staged), CallUsage()
    for trial in request.checked_repeats:
        outputs.run(trial, usage)
    for step in (steps.run_baselines, steps.judge):
        step(request, usage)
    assessment = steps.judge_in_rounds(request, usage)
    return decisions.decide(replace(request), assessment), usage
