"""What the templates' simulated raters share."""

import random

RATERS = ("simulated-a", "simulated-b")
_SLIPS = 0.05


def slipped(rng: random.Random, label: str, anchors: tuple[str, ...]) -> str:
    """The label, or now and then its neighbour among three anchors."""
    if rng.random() >= _SLIPS:
        return label
    return rng.choice(anchors[::2]) if label == anchors[1] else anchors[1]
