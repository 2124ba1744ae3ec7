"""Weighs a priority sample (Duffield, Lund and Thorup, 2007), scaled to a total that is known."""

from collections.abc import Sequence


def priority_weights(sizes: Sequence[float], total: float) -> list[float]:
    """Return what each drawn unit stands for: its size if it was sure to be drawn, or else an even share of the rest.

    >>> priority_weights([400, 1, 3, 1], total=1000)
    [400, 200.0, 200.0, 200.0]
    """
    rest, count = total, len(sizes)
    for size in sorted(sizes, reverse=True):
        if count == 1 or size * count <= rest:
            break
        rest, count = rest - size, count - 1
    return [max(size, rest / count) for size in sizes]
