"""The templates' simulated raters share their names and their way of erring."""

import random

RATERS = ("simulated-a", "simulated-b")
_SLIPS = 0.05


def slipped(rng: random.Random, label: str, anchors: tuple[str, ...]) -> str:
    """Return the label, or now and then its neighbour among the anchors."""
    if rng.random() >= _SLIPS:
        return label
    neighbours = [anchor for at, anchor in enumerate(anchors) if abs(at - anchors.index(label)) == 1]
    return rng.choice(neighbours) if neighbours[1:] else neighbours[0]
