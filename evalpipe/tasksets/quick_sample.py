"""Picks the few items of a quick look. The same set gives the same ones, and a larger limit only adds to them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from evalpipe.identity import digest
from evalpipe.tasksets.item import Item


def quick_sample(items: Sequence[Item], limit: int) -> list[Item]:
    """Take an item from each stratum in turn, the heaviest first. Those that are taken share their stratum's weight.

    >>> items = [Item(str(n), "", stratum="rare" if n < 3 else "usual", weight=1.0) for n in range(9)]
    >>> sorted((item.stratum, item.weight) for item in quick_sample(items, 3))
    [('rare', 3.0), ('usual', 3.0), ('usual', 3.0)]
    """
    strata = defaultdict[str, list[Item]](list)
    for item in sorted(items, key=_place):
        strata[item.stratum].append(item)
    weights = {name: sum(item.weight or 0 for item in members) for name, members in strata.items()}
    turns = {item.item_id: turn for members in strata.values() for turn, item in enumerate(members)}
    taken = sorted(items, key=lambda item: (turns[item.item_id], -weights[item.stratum], item.stratum))[:limit]
    held = defaultdict[str, float](float)
    for item in taken:
        held[item.stratum] += item.weight or 0
    return [
        replace(item, weight=item.weight * weights[item.stratum] / held[item.stratum]) if item.weight else item
        for item in taken
    ]


def _place(item: Item) -> str:
    """A case's `item_id` changes with its reference and its checks, which must not change the sample."""
    return digest("quick look", [item.input, item.context, dict(item.attributes)] if item.is_case else item.item_id)
