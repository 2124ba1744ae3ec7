"""The reserve: further items of a task set, which a gate judges only as far as its verdict needs them."""

from dataclasses import dataclass, field

from evalpipe.tasksets.item import Item


@dataclass(frozen=True)
class Reserve:
    items: list[Item] = field(default_factory=list)
    """Within each stratum, the items are in the order of its queue."""
    follow_up_ids: frozenset[str] = frozenset()
    """The items that were drawn only to follow up a pooled value. They come after their stratum's others."""
