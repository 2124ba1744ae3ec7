"""A stratum that the task set has no item for must not pass unseen."""

from collections.abc import Iterator, Sequence

from evalpipe.errors import either
from evalpipe.gate.decision import Reason
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.records import StratumRecord

_MOST_UNSEEN = 0.05


def unseen_strata(strata: Sequence[StratumRecord], items: Sequence[Item]) -> Iterator[Reason]:
    seen = {item.stratum for item in items if item.subset != "reserve"}
    unseen = [row for row in strata if row.stratum not in seen]
    if (weight := sum(row.weight for row in unseen)) > _MOST_UNSEEN:
        message = (
            f"No item stands for {either([row.stratum for row in unseen[:3]], 'or')}"
            f"{' and others' if unseen[3:] else ''}, which is {weight:.0%} of the traffic. "
            "Run `evalpipe rotate` on logs that hold such requests."
        )
        yield Reason("missing", None, None, message)
