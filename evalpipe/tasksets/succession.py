"""From the last version and today's traffic to the picks of the next. It reads no text and writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from evalpipe.config.tables import TaskSetSettings
from evalpipe.tasksets.allocation import Allocation, allocate
from evalpipe.tasksets.bands import in_order_of_need
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.population import Population
from evalpipe.tasksets.rotation import dominates, rotate, with_held
from evalpipe.tasksets.sampling import Bands, Pick, draw


@dataclass(frozen=True)
class Succession:
    allocation: Allocation
    kept: list[Item]
    reprieved: int
    """How many of those were due to retire."""
    picks: list[Pick]
    """The kept items', and then those of the requests that are drawn."""
    bands: Bands


def succeed(
    population: Population, last: Sequence[Item], ever: Sequence[Item], settings: TaskSetSettings, shown: Sequence[Item]
) -> Succession:
    """`last` is the last version's items that stand for traffic, and `ever` all the items that there have been.

    The inputs of those `shown` are never sealed.
    """
    repeats = population.repeats({item.input_digest for item in last if item.input_digest is not None})
    allocation = allocate(with_held(population.strata, last, repeats, settings), settings)
    quotas = allocation.quotas
    rotation = rotate(last, quotas, repeats, settings)
    ranked = population.candidates(quotas, spare=len({item.input_digest for item in ever}))
    eligible = rotation.eligible(ranked, quotas, ever)
    inputs = {one.input_digest for own in eligible for one in own}.union(one for _, one in repeats)
    bands, band_of = population.bands(quotas, inputs)

    for stratum in {one.stratum for one in rotation.kept}:
        own = [one.item for one in rotation.kept if one.stratum == stratum]
        open_bands, sealed_bands = (
            [band_of.get((stratum, item.input_digest), item.band) for item in own if item.subset == subset]
            for subset in ("rotating", "sealed")
        )
        # No other item can stand in for an input that dominates, however full its band is.
        urgent = [one for one in eligible[stratum] if dominates(one.requests, quotas[stratum])]
        others = [(band_of[stratum, one.input_digest], one) for one in eligible[stratum] if one not in urgent]
        open_bands += [band_of[stratum, one.input_digest] for one in urgent]
        wanted = rotation.wanted[stratum]
        sides = [(open_bands, max(0, wanted.open - len(urgent))), (sealed_bands, wanted.sealed)]
        eligible[stratum] = urgent + in_order_of_need(
            others, bands[stratum], sides, Random(f"{settings.seed} {stratum}")
        )
    held = [one.item for one in (*rotation.kept, *rotation.due)]
    fresh = draw(rotation.wanted, eligible, held, {item.input_digest for item in shown})
    kept = [*rotation.kept, *(reprieved := rotation.reprieved(fresh))]

    picks = [*(one.pick for one in kept), *fresh]
    origins = [one.item.input_digest for one in kept] + [
        one.request.location.input_digest for one in fresh if one.request
    ]
    for pick, origin in zip(picks, origins, strict=True):
        pick.band = band_of.get((pick.stratum, origin), pick.band)
    in_use = {one.stratum: bands[one.stratum] for one in kept}
    return Succession(allocation, [one.item for one in kept], len(reprieved), picks, in_use)
