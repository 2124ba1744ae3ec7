"""What a verdict says of the cases: which were fixed, and which broke."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from evalpipe.tasksets.item import Item

_SHOWN = 48
_MOST_LISTED = 5


@dataclass(frozen=True)
class ChangedCase:
    item_id: str
    id: str | None
    """Its id in the file, if it has one."""
    detail: str
    """The start of its input."""
    dimensions: tuple[str, ...]
    pinned: bool

    @property
    def name(self) -> str:
        return f'{self.id or self.item_id} "{self.detail}"'


@dataclass(frozen=True)
class CaseChanges:
    digest: str
    """It names the state of the file that the verdict saw."""
    total: int
    alone: bool
    """Whether the cases are the whole task set."""
    fixed: tuple[ChangedCase, ...]
    """Those that rose on a dimension and fell on none."""
    broke: tuple[ChangedCase, ...]
    """Those that fell on a dimension."""

    @property
    def scope(self) -> str:
        """That of the cells that hold the cases."""
        return "overall" if self.alone else "cases"


def name_of(item: Item) -> str:
    return f'{item.request_id or item.item_id} "{start_of(item)}"'


def listed(items: Sequence[Item]) -> str:
    """Name the first few cases, and the pinned ones before any other."""
    first = sorted(items, key=lambda item: not item.pinned)[:_MOST_LISTED]
    rest = [f"and {len(items) - len(first):,} more"] if items[_MOST_LISTED:] else []
    return "; ".join([*(f"{name_of(item)}{' (pinned)' * item.pinned}" for item in first), *rest])


def start_of(item: Item) -> str:
    """Whole words only, since half of a personal value would be found by no privacy rule that is added later."""
    said = item.input if isinstance(item.input, str) else item.input and item.input[-1].get("content")
    return textwrap.shorten(str(said or ""), _SHOWN, placeholder=" ...")
