"""What it means for a verdict that a system has been shown some of the items. They are left out of the comparison."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evalpipe.errors import either
from evalpipe.gate.comparison import MIN_GROUP_PAIRS
from evalpipe.gate.decision import Reason
from evalpipe.gate.evidence import Contaminated
from evalpipe.tasksets.item import Item
from evalpipe.wording import counted

_NAMED = 5


def broken_seal(found: Sequence[Contaminated]) -> Iterator[Reason]:
    sources = Counter(one.source for one in found if one.sealed and one.of_candidate)
    for source, count in sources.items():
        message = (
            f"{counted(count, 'sealed item')} turned up in {source}, so the candidate has seen its own test. "
            "Take out the examples that came from the logs, or draw them from open items only."
        )
        yield Reason("contamination", None, None, message)


def hollowed_strata(found: Sequence[Contaminated], items: Sequence[Item]) -> Iterator[Reason]:
    """Leaving items out must not become a way to leave a stratum ungated."""
    left_out = {one.item_id for one in found}
    lost = Counter(item.stratum for item in items if item.item_id in left_out)
    for stratum, total in Counter(item.stratum for item in items).items():
        if total >= MIN_GROUP_PAIRS and 2 * lost[stratum] > total:
            message = (
                f"{lost[stratum]:,} of the {total:,} items in {stratum} are in a prompt or a training file, which "
                "leaves too few to judge it by. Remove them there, or rotate the set."
            )
            yield Reason("contamination", None, stratum, message)


def named(found: Sequence[Contaminated]) -> Iterator[str]:
    for source in dict.fromkeys(one.source for one in found):
        own = [one for one in found if one.source == source]
        ids = [one.item_id for one in own if not one.sealed][:_NAMED]
        rest = [f"{len(own) - len(ids):,} more" if ids else "sealed"] if len(ids) < len(own) else []
        yield f"Left out, as found in {source}: {counted(len(own), 'item')} ({either([*ids, *rest], 'and')})."
