"""What a verdict says of the cases: which were fixed, and which broke."""

from dataclasses import dataclass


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
