"""Chooses the outputs that people are asked to label."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from evalpipe.stats.systematic import scale_for, systematic_sample

_MOST_ENRICHED = 10
"""The most by which a likely failure's chance exceeds another output's, which bounds the weights that undo it."""
_DISPUTED_PER_CONTROL = 3


@dataclass(frozen=True, slots=True)
class Offer:
    """An output that could go on a sheet."""

    item_id: str
    stratum: str
    suspect: bool
    """Whether it is a likely failure."""


def choose_sample(
    offers: Sequence[Offer], size: int, rng: np.random.Generator, used: Collection[str] = ()
) -> tuple[list[bool], list[float]]:
    """Return whether each output is drawn, and the chance that it had. An item gives one output at most.

    Kappa needs failures, so up to half of the sheet is given to likely ones. The items in `used` are passed over, and
    get the chance that they would have had.
    """
    suspect = np.array([offer.suspect for offer in offers])
    priority = np.where(suspect, np.clip((~suspect).sum() / max(suspect.sum(), 1), 1, _MOST_ENRICHED), 1.0)
    names, first, item = np.unique([offer.item_id for offer in offers], return_index=True, return_inverse=True)
    totals = np.bincount(item, priority)
    of_item, free = totals / np.bincount(item), np.flatnonzero(~np.isin(names, list(used)))
    chances = np.minimum(of_item * scale_for(of_item[free], size), 1)
    order = np.array(sorted(rng.permutation(free), key=lambda index: offers[int(first[index])].stratum))
    share = priority / totals[item]
    drawn = np.zeros(len(offers), dtype=np.bool_)
    for index in order[systematic_sample(chances[order], rng)]:
        its_offers = np.flatnonzero(item == index)
        drawn[rng.choice(its_offers, p=share[its_offers])] = True
    return drawn.tolist(), (chances[item] * share).tolist()


def choose_review(disputed: Sequence[bool], size: int | None, rng: np.random.Generator) -> list[int]:
    """Return the indices of the outputs for a review queue. One in four is a control, so being in it says little."""
    order = rng.permutation(len(disputed)).tolist()
    wanted = [index for index in order if disputed[index]]
    if size is not None:
        wanted = wanted[: max(size * _DISPUTED_PER_CONTROL // (_DISPUTED_PER_CONTROL + 1), 1)]
    controls = [index for index in order if not disputed[index]][: -(-len(wanted) // _DISPUTED_PER_CONTROL)]
    return sorted([*wanted, *controls][:size])
