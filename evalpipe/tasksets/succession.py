"""Plans the next version from the last one and today's traffic. It reads no text and writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from evalpipe.config.tables import TaskSetSettings
from evalpipe.tasksets.allocation import Allocation, allocate
from evalpipe.tasksets.bands import Side, in_order_of_need
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.population import Population
from evalpipe.tasksets.rotation import dominates, rotate, with_held
from evalpipe.tasksets.sampling import Bands, Pick, draw, draw_steps


@dataclass(frozen=True)
class Succession:
    allocation: Allocation
    kept: list[Item]
    reprieved: int
    """The number of kept items that were due to retire."""
    picks: list[Pick]
    """The picks of the kept items come first, and then those of the newly drawn requests."""
    bands: Bands


def succeed(
    population: Population, last: Sequence[Item], ever: Sequence[Item], settings: TaskSetSettings, shown: Sequence[Item]
) -> Succession:
    """Choose the items to keep and the requests to draw.

    `last` holds the last version's items that stand for traffic, and `ever` the items of every version. The input of an
    item that was `shown` is never sealed.
    """
    repeats = population.repeats({item.input_digest for item in last if item.input_digest is not None})
    allocation = allocate(with_held(population.strata, last, repeats, settings), settings)
    quotas = allocation.quotas
    rotation = rotate(last, quotas, repeats, settings)
    once_open = {item.input_digest for item in shown}
    sealed_sessions = population.sealed_conversations(ever, shown)
    ranked = population.candidates(quotas, len({item.input_digest for item in ever}), once_open, sealed_sessions or ())
    eligible = rotation.eligible(ranked, quotas, ever)
    inputs = {candidate.input_digest for in_stratum in eligible for candidate in in_stratum}
    inputs.update(input_digest for _, input_digest in repeats)
    bands, band_of = population.bands(quotas, inputs)

    for stratum in {held.stratum for held in rotation.kept}:
        kept_items = [held.item for held in rotation.kept if held.stratum == stratum]
        open_bands, sealed_bands = (
            [band_of.get((stratum, item.input_digest), item.band) for item in kept_items if item.subset == subset]
            for subset in ("rotating", "sealed")
        )
        # No other item can stand in for an input that dominates, however full its band is.
        urgent = [candidate for candidate in eligible[stratum] if dominates(candidate.requests, quotas[stratum])]
        others = [(band_of[stratum, other.input_digest], other) for other in eligible[stratum] if other not in urgent]
        open_bands += [band_of[stratum, candidate.input_digest] for candidate in urgent]
        wanted = rotation.wanted[stratum]
        opened = {place for place, (_, other) in enumerate(others) if other.input_digest in once_open}
        sides = [Side(open_bands, max(0, wanted.open - len(urgent))), Side(sealed_bands, wanted.sealed, opened)]
        eligible[stratum] = urgent + in_order_of_need(
            others, bands[stratum], sides, Random(f"{settings.seed} {stratum}")
        )
    last_items = [held.item for held in (*rotation.kept, *rotation.due)]
    if sealed_sessions is None:
        fresh = draw(rotation.wanted, eligible, last_items, once_open)
    else:
        fresh = draw_steps(rotation.wanted, eligible, sealed_sessions, last_items, once_open)
    kept = [*rotation.kept, *(reprieved := rotation.reprieved(fresh))]

    picks = [*(held.pick for held in kept), *fresh]
    origins = [held.item.input_digest for held in kept]
    origins += [pick.request.location.input_digest for pick in fresh if pick.request]
    for pick, origin in zip(picks, origins, strict=True):
        pick.band = band_of.get((pick.stratum, origin), pick.band)
    in_use = {held.stratum: bands[held.stratum] for held in kept}
    return Succession(allocation, [held.item for held in kept], len(reprieved), picks, in_use)
