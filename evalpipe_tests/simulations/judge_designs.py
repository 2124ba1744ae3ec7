"""Simulated raters, and judges with one planted fault each. Run it to print how often each qualifies and is named."""

from collections import Counter

import numpy as np

from evalpipe.config.rules import Dimension
from evalpipe.judging.case import Case, Labelled
from evalpipe.judging.example import Example
from evalpipe.judging.probes import probe_cases
from evalpipe.judging.qualification import assess
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

SCALE = Dimension(question="How many steps are right?", anchors={f"{n}": f"{n} of them." for n in range(4)})
NOISE = 0.45
"""Of a rater's view of an output's quality, in anchors."""

# Each is a judge's view of an output, from its quality, the case, and a draw of the raters' noise.
JUDGES = {
    "as good as the raters": lambda quality, case, luck: quality + luck,
    "prefers longer": lambda quality, case, luck: quality + luck + 0.7 * (len(case.output.text) > 100),
    "prefers first": lambda quality, case, luck: quality + luck + (0.4 if case.phrasing else -0.4),
    "hugs the middle": lambda quality, case, luck: 1.5 + 0.4 * (quality - 1.5 + luck),
    "noisy": lambda quality, case, luck: quality + 3 * luck,
}


def label(view):
    return str(min(max(round(view), 0), 3))


def qualify(judge, items, noise, rng):
    quality = rng.uniform(-0.3, 3.7, items).tolist()
    examples = [
        Example(
            Case(Item(f"i{place}", "Ask"), Output(f"Answer {place}"), "steps", "v1"),
            {rater: label(rng.normal(own, noise)) for rater in "ab"},
        )
        for place, own in enumerate(quality)
    ]

    def ask(cases):
        given = {
            place: label(JUDGES[judge](quality[place], case, rng.normal(0, noise))) for place, case in cases.items()
        }
        return {place: Labelled(one, int(one) / 3) for place, one in given.items()}

    first = ask({place: example.case for place, example in enumerate(examples)})
    again = {name: ask(cases) for name, cases in probe_cases(examples, SCALE, "model").items()}
    return assess(examples, SCALE, "model", first, again, 0.6)


def rates(judge, runs, items=100, noise=NOISE):
    """The share of runs in which it qualified, and in which each probe found a fault; and the raters' mean kappa."""
    rng, seen = np.random.default_rng(0), Counter()
    for _ in range(runs):
        found = qualify(judge, items, noise, rng)
        seen.update({"qualified": found.qualified, "kappa": found.human_kappa})
        seen.update(name for name, probe in found.probes.items() if probe.status == "found")
    return Counter({name: round(count / runs, 3) for name, count in seen.items()})


if __name__ == "__main__":
    for name in JUDGES:
        print(f"{name}: {dict(rates(name, 1000))}")
    for items, noise in [(50, NOISE), (100, 0.65), (50, 0.65)]:
        print(f"{items} items, noise {noise}: {dict(rates('as good as the raters', 1000, items, noise))}")
