"""`agreement` on a large label table, intervals included."""

import json

import numpy as np

from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch


def agreement(labels, raters, per_output):
    """The cost of the command on a long table of one dimension, with each output given to some of the raters."""
    rng, outputs = np.random.default_rng(0), labels // per_output
    given = np.clip(rng.integers(1, 6, (outputs, 1)) + rng.integers(-1, 2, (outputs, per_output)), 1, 5)
    who = rng.random((outputs, raters)).argsort(axis=1)[:, :per_output]
    rows = (f"o{output},r{who[output, place]},tone,{label}\n" for (output, place), label in np.ndenumerate(given))
    with scratch() as folder:
        folder.write("labels.csv", "id,rater,dimension,label\n" + "".join(rows))
        cost = evalpipe(folder, "agreement", "labels.csv", "--json")
    found = json.loads(cost.out)["dimensions"]["tone"]
    assert found["items"] == outputs
    assert found["interval"][0] < found["kappa"] < found["interval"][1]
    return cost


def measure():
    labels = scaled(100_000)
    return [
        Figure(f"`agreement`, {labels:,} labels, {shape}", agreement(labels, *design).seconds, "s", at_most=5)
        for shape, design in {"2 raters": (2, 2), "200 raters, 10 an output": (200, 10)}.items()
    ]
