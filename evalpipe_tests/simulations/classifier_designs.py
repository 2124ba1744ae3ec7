"""Samples of traffic with 1% positives, and classifiers of known skill.

`python -m evalpipe_tests.simulations.classifier_designs` prints the figures in docs/accuracy.md.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from sklearn import metrics

from evalpipe.config.predictions import Predictions
from evalpipe.config.rules import Policy
from evalpipe.gate.evidence import Evidence
from evalpipe.gate.rule import decide
from evalpipe.gate.truth import Truth
from evalpipe.stats import classification
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

RATE = 0.01
SKILL = 2.5
CHANNELS = {"web": 0.6, "app": 0.3, "phone": 0.1}


def settings(**more):
    return Predictions.model_validate(
        {"outcome": "fraud", "wait_days": 30, "costs": {"miss": 100, "false_alarm": 2}} | more
    )


def probabilities(positive, noise, skill=SKILL):
    """Calibrated, for a signal that is `skill` standard deviations higher in positives."""
    return expit(logit(RATE) + skill * (noise + skill * positive) - skill**2 / 2)


@dataclass(frozen=True)
class Design:
    positives: int = 150
    negatives: int = 450
    miss: float = 100

    def truth(self, **more):
        items, outcomes, slices = [], [], {}
        for outcome, count, rate in (("positive", self.positives, RATE), ("negative", self.negatives, 1 - RATE)):
            for channel, share in CHANNELS.items():
                own = [f"channel={channel}", f"outcome={outcome}"]
                slices[name := ",".join(own)] = own
                for _ in range(size := round(count * share)):
                    weight = rate * share / size
                    items.append(Item(f"{len(items):05}", "", stratum=name, weight=weight, release_weight=weight))
                    outcomes.append(outcome)
        return Truth(items, slices, outcomes, settings(**{"costs": {"miss": self.miss, "false_alarm": 2}} | more))


def decision(truth, baseline, candidate, policy=None):
    outputs = [Output("0")] * len(truth.items)
    evidence = Evidence(truth.drawn, truth.drawn_slices, {}, [], outputs)
    pairs = truth.pairs(truth.predicted(list(baseline)), truth.predicted(list(candidate)))
    return decide(truth.weighed(evidence, pairs), policy or Policy())


def verdicts(design, runs, skill=SKILL, correlation=0.7, baseline_cut=None):
    """Two classifiers that share part of their noise. With `baseline_cut` the baseline gives classes."""
    truth, rng, found = design.truth(), np.random.default_rng(0), []
    for _ in range(runs):
        shared, *own = rng.normal(size=(3, len(truth.items)))
        one, other = (correlation**0.5 * shared + (1 - correlation) ** 0.5 * noise for noise in own)
        baseline, candidate = probabilities(truth.positive, one), probabilities(truth.positive, other, skill)
        if baseline_cut is not None:
            baseline = baseline >= baseline_cut
        found.append(decision(truth, baseline.tolist(), candidate.tolist()).verdict)
    return {verdict: found.count(verdict) / runs for verdict in ("promote", "block", "inconclusive")}


def coverage(design, runs, threshold=0.02):
    """How often each interval holds the figure of the whole population, of which the design draws a sample."""
    rng = np.random.default_rng(0)
    everyone = rng.random(400_000) < RATE
    scores = probabilities(everyone, rng.normal(size=len(everyone)))
    flagged = scores >= threshold
    true = {
        "precision": everyone[flagged].mean(),
        "recall": flagged[everyone].mean(),
        "cost": (design.miss * (everyone & ~flagged) + 2 * (~everyone & flagged)).mean(),
        "average_precision": metrics.average_precision_score(everyone, scores),
        "brier_score": metrics.brier_score_loss(everyone, scores),
    }
    classes = [(np.flatnonzero(everyone), design.positives), (np.flatnonzero(~everyone), design.negatives)]
    weights = np.concatenate([np.full(count, len(own) / count) for own, count in classes])
    held = dict.fromkeys(true, 0)
    for _ in range(runs):
        drawn = np.concatenate([rng.choice(own, count, replace=False) for own, count in classes])
        sample = classification.Sample(everyone[drawn], weights, by_class=True)
        found = [
            classification.precision(sample, flagged[drawn]),
            classification.recall(sample, flagged[drawn]),
            classification.expected_cost(sample, flagged[drawn], design.miss, 2),
            classification.average_precision(sample, scores[drawn], rng),
            classification.brier_score(sample, scores[drawn]),
        ]
        for name, figure in zip(true, found, strict=True):
            held[name] += bool(figure.interval[0] <= true[name] <= figure.interval[1])
    return {name: count / runs for name, count in held.items()}


if __name__ == "__main__":
    for design, how in [
        (Design(), {}),
        (Design(), {"correlation": 0.98}),
        (Design(miss=2000), {}),
        (Design(40, 560), {}),
        (Design(), {"baseline_cut": 2 / 102}),
        (Design(), {"skill": 2.15}),
        (Design(), {"skill": 1.8}),
        (Design(miss=2000), {"skill": 1.8}),
    ]:
        print(design, how, verdicts(design, 1000, **how))
    print(coverage(Design(), 1000), coverage(Design(), 1000, threshold=0.5))
