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
    variants = population.variants_of([*last, *ever])
    repeats = population.repeats({variants[item.item_id] for item in last})
    allocation = allocate(with_held(population.strata, last, variants, repeats, settings), settings)
    quotas = allocation.quotas
    once_sealed = population.input_requests(quotas, (item for item in ever if item.subset == "sealed"))
    unsealed = {digest for (stratum, digest), count in once_sealed.items() if dominates(count, quotas[stratum])}
    rotation = rotate(last, variants, quotas, repeats, unsealed, settings)
    once_open = {item.input_digest for item in shown}
    sealed_sessions = population.sealed_conversations(ever, shown)
    ranked = population.candidates(quotas, len(set(variants.values())), once_open, sealed_sessions or ())
    eligible = rotation.eligible(ranked, ever, variants)
    in_play = {candidate.variant for in_stratum in eligible for candidate in in_stratum}
    in_play.update(variant for _, variant in repeats)
    bands, band_of = population.bands(quotas, in_play)

    for stratum in {held.stratum for held in rotation.kept}:
        staying = [held for held in rotation.kept if held.stratum == stratum]
        open_bands, sealed_bands = (
            [band_of.get((stratum, held.variant), held.item.band) for held in staying if held.item.subset == subset]
            for subset in ("rotating", "sealed")
        )
        # No other item can stand in for an input that dominates, however full its band is.
        urgent = [candidate for candidate in eligible[stratum] if dominates(candidate.requests, quotas[stratum])]
        others = [(band_of[stratum, other.variant], other) for other in eligible[stratum] if other not in urgent]
        open_bands += [band_of[stratum, candidate.variant] for candidate in urgent]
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
    for pick in picks:
        pick.band = band_of.get((pick.stratum, pick.variant), pick.band)
        pick.unseals = pick.request is not None and pick.request.location.input_digest in unsealed
    in_use = {held.stratum: bands[held.stratum] for held in kept}
    return Succession(allocation, [held.item for held in kept], len(reprieved), picks, in_use)
