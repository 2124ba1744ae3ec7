"""How many items each stratum gets in a look: as in a task set, and then enough to gate each class and new group."""

from collections.abc import Sequence
from dataclasses import replace

from evalpipe.config.predictions import OUTCOME
from evalpipe.config.tables import TaskSetSettings
from evalpipe.gate.comparison import MIN_PAIRS
from evalpipe.tasksets.allocation import Quota, allocate, apportion
from evalpipe.tasksets.strata import Stratum, is_in

CLASSES = (f"{OUTCOME}=positive", f"{OUTCOME}=negative")
PENDING = f"{OUTCOME}=pending"


def quotas_for(strata: Sequence[Stratum], groups: Sequence[str], size: int, least: int) -> list[Quota]:
    """Classes and new groups are the last to be pooled, and may take `size` items beyond it. Nothing is sealed."""
    present = {name for stratum in strata for name in stratum.slices}
    wanted = {name: max(size // 3, 2 * MIN_PAIRS) for name in CLASSES if name in present} | dict.fromkeys(groups, least)
    protected = [*present & {*CLASSES, PENDING}, *groups[: size // (2 * least) or 1]]
    settings = TaskSetSettings(
        size=size, min_per_group=least, sealed_fraction=0, oversample=dict.fromkeys(protected, 1.0)
    )
    quotas, spare = list(allocate(strata, settings).quotas), size
    for group, count_wanted in wanted.items():
        places = [place for place, quota in enumerate(quotas) if is_in(quota.stratum, group)]
        held = [quotas[place].open for place in places]
        shares, room = ([getattr(quotas[place].stratum, name) for place in places] for name in ("requests", "distinct"))
        counts = apportion(min(count_wanted, sum(held) + spare), shares, held, room)
        spare -= sum(counts) - sum(held)
        for place, count in zip(places, counts, strict=True):
            quotas[place] = replace(quotas[place], open=count)
    return quotas
