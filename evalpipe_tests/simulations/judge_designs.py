"""Simulated raters, and judges with one planted fault each. Run it to print how often each qualifies and is named."""

from collections import Counter

import numpy as np

from evalpipe.config.rules import Dimension
from evalpipe.judging.case import Case, Labelled
from evalpipe.judging.example import Example
from evalpipe.judging.probes import control_cases, probe_cases
from evalpipe.judging.qualification import assess
from evalpipe.labelling.sheet_choice import Offer, choose_sample
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

SCALE = Dimension(
    question="How many steps are right?",
    anchors={f"{n}": f"{n} of them." for n in range(4)},
    paraphrase="Count the right steps.",
)
NOISE = 0.45
"""Of a rater's view of an output's quality, in anchors."""
PROBES = ("verbosity", "order", "paraphrase", "compression", "consistency")


def leaning(size):
    return lambda quality, case, luck: quality + luck + (size if case.phrasing and case.phrasing.best_first else -size)


def is_paraphrased(case):
    return bool(case.phrasing and not case.phrasing.best_first)


# Each is a judge's view of an output, from its quality, the case, and a draw of the raters' noise.
JUDGES = {
    "as good as the raters": lambda quality, case, luck: quality + luck,
    "prefers longer": lambda quality, case, luck: quality + luck + 0.7 * (len(case.output.text) > 100),
    "prefers longer, slightly": lambda quality, case, luck: quality + luck + 0.3 * (len(case.output.text) > 100),
    "prefers first": leaning(0.4),
    "prefers first, slightly": leaning(0.15),
    "minds the phrasing": lambda quality, case, luck: quality + luck + 0.7 * is_paraphrased(case),
    "hugs the middle": lambda quality, case, luck: 1.5 + 0.4 * (quality - 1.5 + luck),
    "noisy": lambda quality, case, luck: quality + 3 * luck,
}


def label(view):
    return str(min(max(round(view), 0), 3))


def qualify(judge, items, noise, rng, sheet=False, by_rote=False):
    """With `sheet`, most outputs are good, and those to label are drawn by the judge's scores as a real sheet is.

    With `by_rote`, the judge gives the same label whenever it is shown the same text, as at a temperature of 0.
    """
    quality = (rng.normal(3.4, 1, 6 * items) if sheet else rng.uniform(-0.3, 3.7, items)).tolist()
    cases = [Case(Item(f"{place}", "Ask"), Output(f"Answer {place}"), "steps", "v1") for place in range(len(quality))]
    given = {}

    def ask(case):
        key = case.output.text, case.phrasing, 0 if by_rote else case.repeat
        if key not in given:
            given[key] = label(JUDGES[judge](quality[int(case.item.item_id)], case, rng.normal(0, noise)))
        return Labelled(given[key], int(given[key]) / 3)

    drawn, chances = [True] * items, [None] * items
    if sheet:
        drawn, chances = choose_sample(
            [Offer(case.item.item_id, "", ask(case).score < 1) for case in cases], items, rng
        )
    examples = [
        Example(case, {rater: label(rng.normal(own, noise)) for rater in "ab"}, chance=chance)
        for case, own, flag, chance in zip(cases, quality, drawn, chances, strict=True)
        if flag
    ]
    first = {place: ask(example.case) for place, example in enumerate(examples)}
    again = {
        name: {place: ask(case) for place, case in asked.items()}
        for name, asked in probe_cases(examples, SCALE, "model").items()
    }
    again["control"] = {place: ask(case) for place, case in control_cases(examples, first, again).items()}
    return assess(examples, SCALE, "model", first, again, 0.6)


def rates(judge, runs, items=100, noise=NOISE, **design):
    """The share of runs in which it qualified, and in which each probe found a fault; and the raters' mean kappa."""
    rng, seen = np.random.default_rng(0), Counter()
    for _ in range(runs):
        found = qualify(judge, items, noise, rng, **design)
        seen.update({"qualified": found.qualified, "kappa": found.human_kappa})
        seen.update(name for name, probe in found.probes.items() if probe.status == "found")
        seen.update(f"turned down by {name}" for name, probe in found.probes.items() if probe.decides)
    return Counter({name: round(count / runs, 3) for name, count in seen.items()})


if __name__ == "__main__":
    for design in [{"sheet": True}, {"sheet": True, "by_rote": True}]:
        print(f"{design}: {dict(rates('as good as the raters', 500, **design))}", flush=True)
    for name in JUDGES:
        print(f"{name}: {dict(rates(name, 500))}", flush=True)
    for items, noise in [(50, NOISE), (100, 0.65), (50, 0.65)]:
        print(f"{items} items, noise {noise}: {dict(rates('as good as the raters', 500, items, noise))}", flush=True)
