"""The items that fell to the worst anchor, in words."""

from collections.abc import Iterator

from evalpipe.gate.decision import Falls
from evalpipe.gate.result import GateResult
from evalpipe.wording import counted

_MOST_IDS = 3


def falls_in_words(result: GateResult) -> Iterator[tuple[Falls, str]]:
    """Each dimension's falls, with a sentence that counts them."""
    for falls in result.falls:
        if items := falls.items:
            ids = [fall.item_id for fall in items if fall.item_id][:_MOST_IDS]
            listed = f" ({', '.join([*ids, '...'] if len(ids) < len(items) else ids)})" if ids else ""
            against = " against the floor" if falls.against == "floor" else ""
            cleared = sum(fall.status == "chance" for fall in items)
            retried = f" Tried again, {cleared:,} did not recur." if cleared else ""
            further = sum(fall.subset == "reserve" for fall in items)
            in_reserve = f" The reserve holds {further:,} of the falls." if further else ""
            sentence = (
                f"{falls.dimension}{against}: {counted(len(items), 'item')} fell to the worst anchor{listed}, and "
                f"{falls.rose:,} rose from it.{in_reserve}{retried}"
            )
            yield falls, sentence
