"""The items that fell to the worst anchor, and the cases that changed, in words."""

from collections.abc import Iterator

from evalpipe.gate.decision import Falls
from evalpipe.gate.result import GateResult
from evalpipe.wording import counted

_MOST_IDS = 3
_MOST_CASES = 5


def cases_in_words(result: GateResult) -> Iterator[str]:
    """Which cases broke, and which were fixed."""
    if not (result.cases and any(cell.items and cell.scope == result.cases.scope for cell in result.cells)):
        return
    for heading, changed in (("Broke", result.cases.broke), ("Fixed", result.cases.fixed)):
        names = [f"{case.name}{' (pinned)' * case.pinned}" for case in changed[:_MOST_CASES]]
        rest = [f"and {len(changed) - len(names):,} more, which --json lists"] if changed[_MOST_CASES:] else []
        listed = f": {'; '.join([*names, *rest])}" if changed else ""
        yield f"{heading} {len(changed):,} of {counted(result.cases.total, 'case')}{listed}."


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
