"""Words what it means for a verdict that a system has been shown some items, which are then left out."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evalpipe.errors import either
from evalpipe.gate.decision import Reason
from evalpipe.gate.evidence import Contaminated
from evalpipe.gate.groups import MIN_GROUP_PAIRS
from evalpipe.tasksets.item import Item
from evalpipe.wording import counted

_NAMED = 5


def broken_seal(leaks: Sequence[Contaminated]) -> Iterator[Reason]:
    sources = Counter(leak.source for leak in leaks if leak.sealed and leak.of_candidate)
    for source, count in sources.items():
        message = (
            f"{counted(count, 'sealed item')} turned up in {source}, so the candidate has seen its own test. "
            "Take out the examples that came from the logs, or draw them from open items only."
        )
        yield Reason("contamination", None, None, message)


def hollowed_strata(leaks: Sequence[Contaminated], items: Sequence[Item]) -> Iterator[Reason]:
    """Leaving items out must not become a way to leave a stratum ungated."""
    left_out = {leak.item_id for leak in leaks}
    lost = Counter(item.stratum for item in items if item.item_id in left_out)
    for stratum, total in Counter(item.stratum for item in items).items():
        if total >= MIN_GROUP_PAIRS and 2 * lost[stratum] > total:
            message = (
                f"{lost[stratum]:,} of the {total:,} items in {stratum} are in a prompt or a training file, which "
                "leaves too few to judge it by. Remove them there, or rotate the set."
            )
            yield Reason("contamination", None, stratum, message)


def named(leaks: Sequence[Contaminated]) -> Iterator[str]:
    for source in dict.fromkeys(leak.source for leak in leaks):
        in_source = [leak for leak in leaks if leak.source == source]
        ids = [leak.item_id for leak in in_source if not leak.sealed][:_NAMED]
        rest = [f"{len(in_source) - len(ids):,} more" if ids else "sealed"] if len(ids) < len(in_source) else []
        yield f"Left out, as found in {source}: {counted(len(in_source), 'item')} ({either([*ids, *rest], 'and')})."
