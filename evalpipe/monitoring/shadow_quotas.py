"""How many items each stratum gets in a look: as in a task set, and then enough to gate each new group."""

from collections.abc import Sequence
from dataclasses import replace

from evalpipe.config.tables import TaskSet
from evalpipe.monitoring.shadow_looks import NewGroup
from evalpipe.tasksets.allocation import Quota, allocate, apportion
from evalpipe.tasksets.strata import Stratum, is_in


def quotas_for(strata: Sequence[Stratum], groups: Sequence[NewGroup], size: int, least: int) -> list[Quota]:
    """New groups are the last to be pooled, and may take up to `size` items beyond it. Nothing is sealed."""
    protected = {group.name: 1.0 for group in groups[: size // (2 * least) or 1]}
    settings = TaskSet(size=size, min_per_group=least, sealed_fraction=0, oversample=protected)
    quotas, spare = list(allocate(strata, settings).quotas), size
    for group in groups:
        places = [place for place, quota in enumerate(quotas) if is_in(quota.stratum, group.name)]
        held = [quotas[place].open for place in places]
        shares, room = ([getattr(quotas[place].stratum, name) for place in places] for name in ("requests", "distinct"))
        counts = apportion(min(least, sum(held) + spare), shares, held, room)
        spare -= sum(counts) - sum(held)
        for place, count in zip(places, counts, strict=True):
            quotas[place] = replace(quotas[place], open=count)
    return quotas
