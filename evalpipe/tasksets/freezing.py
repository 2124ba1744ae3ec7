"""Turns picked requests into weighted items, without sealing any text that is also open."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace

import orjson

from evalpipe.identity import digest
from evalpipe.tasksets.allocation import Quota
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.population import Logged
from evalpipe.tasksets.rotation import dominates
from evalpipe.tasksets.sampling import Bands, Pick, weigh


def with_origin(item: Item, request: Logged, strata: Sequence[str]) -> Item:
    """Note on an item what a later draw must know of its request."""
    return replace(
        item,
        input_digest=request.location.input_digest,
        session_digest=request.session,
        logged_values=dict(zip(strata, request.values, strict=True)),
    )


def placed(
    items: Sequence[Item],
    picks: Sequence[Pick],
    quotas: Sequence[Quota],
    bands: Bands,
    once_open: Set[str],
    last_sealed: Set[str],
) -> list[Item]:
    """Give the items their subsets and weights.

    Requests that differed only in personal data now read the same, so they become one item. `once_open` holds the
    `plain_input` of everything that has ever been open, and `last_sealed` that of what the last version sealed.
    """
    sides = [(plain_input(item), pick) for item, pick in zip(items, picks, strict=True)]
    kept_sealed = {text for text, pick in sides if pick.sealed and pick.request is None}
    heavy = {text for text, pick in sides if pick.unseals or dominates(pick.sizes[0], quotas[pick.stratum])}
    stay_sealed = kept_sealed.union(last_sealed - heavy)
    open_inputs = {text for text, pick in sides if not pick.sealed}.difference(stay_sealed).union(once_open)
    # A step cannot cross the seal without the rest of its conversation, so it is left out instead.
    of_session: Counter[int | None] = Counter(item.session_digest for item in items if item.session_digest is not None)
    staying = [
        (item, replace(pick, sealed=text not in open_inputs))
        for item, (text, pick) in zip(items, sides, strict=True)
        if pick.sealed == (text not in open_inputs) or of_session.get(item.session_digest, 1) == 1
    ]
    items, picks = [item for item, _ in staying], [pick for _, pick in staying]
    merged: dict[str, Item] = {}
    for item, pick, (weight, release_weight) in zip(items, picks, weigh(picks, quotas, bands), strict=True):
        content = digest(pick.stratum, *item.content)
        first = merged.get(content) or replace(item, weight=0, release_weight=0, band=pick.band)
        merged[content] = replace(
            first,
            subset="sealed" if pick.sealed else "rotating",
            stratum=quotas[pick.stratum].stratum.name,
            weight=None if weight is None else weight + (first.weight or 0),
            release_weight=release_weight + (first.release_weight or 0),
        )
    return sorted(merged.values(), key=lambda item: item.item_id)


def plain_input(item: Item) -> str:
    """Return the item's input without regard to case and spacing."""
    text = item.input if isinstance(item.input, str) else orjson.dumps(item.input).decode()
    return " ".join(text.casefold().split())
