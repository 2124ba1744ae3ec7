"""Twenty rounds of tuning that change a judge's luck and not its skill. Run it to print how often one qualifies."""

import numpy as np

from evalpipe.config.rules import Dimension
from evalpipe.judging.case import Case, Labelled
from evalpipe.judging.exam import had_a_chance, luck_allowed, outputs_to_add
from evalpipe.judging.example import Example
from evalpipe.judging.kappa_gaps import lag_behind_raters
from evalpipe.judging.qualification import MARGIN
from evalpipe.judging.sittings import MOST_ATTEMPTS
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

ROUNDS = 20
NOISE = {2: 0.12, 4: 0.45}
"""Of a rater's view of an output's quality, by the number of anchors. The raters' kappa is then 0.86 and 0.83."""


def labels(quality, noise, anchors, rng):
    return np.clip(np.rint(rng.normal(quality, noise)), 0, anchors - 1).astype(int)


def qualities(items, anchors, rng):
    return rng.uniform(-0.3, anchors - 0.3, items)


def noise_for(lag, anchors):
    """The noise of a judge whose true kappa with a rater lies that far below the raters' own."""
    rng = np.random.default_rng(1)
    quality, luck = qualities(400_000, anchors, rng), rng.normal(size=400_000)
    a, b = (labels(quality, NOISE[anchors], anchors, rng) for _ in "ab")

    def kappa(other):
        return 1 - ((a - other) ** 2).mean() / (a.var() + other.var() + (a.mean() - other.mean()) ** 2)

    low, high = 0.0, 5.0
    for _ in range(14):
        middle = (low + high) / 2
        judge = np.clip(np.rint(quality + middle * luck), 0, anchors - 1)
        low, high = (middle, high) if kappa(b) - kappa(judge) < lag else (low, middle)
    return high


class HeldOut:
    """Held-out outputs, with two raters' labels."""

    def __init__(self, items, anchors, rng):
        self.scale = Dimension(question="How good?", anchors={f"{n}": f"Level {n}." for n in range(anchors)})
        self.quality = qualities(items, anchors, rng)
        a, b = (labels(self.quality, NOISE[anchors], anchors, rng) for _ in "ab")
        self.examples = [
            Example(Case(Item(f"i{n}", f"{n}"), Output(""), "good", "v1"), {"a": str(a[n]), "b": str(b[n])})
            for n in range(items)
        ]

    def lag(self, judged):
        """The measured lag of a judge that gave these labels to the first outputs."""
        given = {n: Labelled(str(label), 0) for n, label in enumerate(judged)}
        return lag_behind_raters(self.examples[: len(judged)], given, self.scale)


def lags(items, noise, anchors, rounds, rng):
    """The measured lag of each round's judge, on one set of held-out labels."""
    held_out = HeldOut(items, anchors, rng)
    return [held_out.lag(labels(held_out.quality, noise, anchors, rng)) for _ in range(rounds)]


def rate_with_more_labels(lag, anchors, runs):
    """The share of runs that qualify if raters add all the labels that are asked for, from 50 held-out items to 330."""
    rng, noise = np.random.default_rng(0), noise_for(lag, anchors)

    def qualifies():
        sitting = 0
        for _ in range(ROUNDS // MOST_ATTEMPTS):
            held_out, items = HeldOut(330, anchors, rng), 50
            for _ in range(MOST_ATTEMPTS):
                judged = labels(held_out.quality, noise, anchors, rng)
                while True:
                    gap, sitting = held_out.lag(judged[:items]), sitting + 1
                    if (clear_by := gap.errors_below(MARGIN)) >= luck_allowed(sitting):
                        return True
                    if gap.value > MARGIN or items >= len(judged):
                        break
                    items += round(outputs_to_add(items, clear_by, sitting))
        return False

    return sum(qualifies() for _ in range(runs)) / runs


def rates(lag, items, anchors, runs, rounds=ROUNDS):
    """The share of runs that qualify in the first round, and in any, with new labels whenever they are spent."""
    rng, noise, passed = np.random.default_rng(0), noise_for(lag, anchors), []
    for _ in range(runs):
        sittings = [min(MOST_ATTEMPTS, rounds - done) for done in range(0, rounds, MOST_ATTEMPTS)]
        gaps = [gap for count in sittings for gap in lags(items, noise, anchors, count, rng)]
        by_round = [gap.errors_below(MARGIN) >= luck_allowed(number) for number, gap in enumerate(gaps, 1)]
        passed.append([by_round[0], any(by_round), any(gap.value <= MARGIN for gap in gaps)])
    return dict(zip(("first", "any", "no exam"), np.mean(passed, axis=0).tolist(), strict=True))


def rates_of_untuned(behind, anchors, runs):
    """The share of runs in which one of these judges qualifies, each tried on 50 items, by the exam and with none."""
    rng, passed = np.random.default_rng(0), []
    noise = {lag: noise_for(lag, anchors) for lag in set(behind)}
    for _ in range(runs):
        labelled, place, by_exam = HeldOut(50, anchors, rng), 1, False
        gaps = [labelled.lag(labels(labelled.quality, noise[lag], anchors, rng)) for lag in behind]
        for gap in gaps:
            by_exam |= gap.value <= MARGIN and gap.errors_below(MARGIN) >= luck_allowed(place, tuned=False)
            place += had_a_chance(gap)
        passed.append([by_exam, any(gap.value <= MARGIN for gap in gaps)])
    return dict(zip(("exam", "no exam"), np.mean(passed, axis=0).tolist(), strict=True))


if __name__ == "__main__":
    for anchors in NOISE:
        for behind in ([0.2], [0.2] * 8, [0.3, 0]):
            print(f"{anchors} anchors, never tuned, {behind} behind: {rates_of_untuned(behind, anchors, 400)}")
    for anchors in NOISE:
        for lag, items in [(0.101, 50), (0.101, 100), (0.15, 100), (0, 50), (0, 100), (0, 200)]:
            found = rates(lag, items, anchors, 400, ROUNDS if lag else 1)
            print(f"{anchors} anchors, {lag} behind, {items} held out: {found}")
    print(f"4 anchors, 0.101 behind, with more labels: {rate_with_more_labels(0.101, 4, 400)}")
