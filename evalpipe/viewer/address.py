"""A view's address holds all its filters and its page, so any view can be bookmarked, shared and gone back to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from yarl import URL

from evalpipe.errors import EvalpipeError

Show = Literal["all", "changed", "fell", "rose", "reworded", "failing"]
MOST_COLUMNS = 12
_Row = TypeVar("_Row")


class NotFound(EvalpipeError):
    """The address names nothing that the open store has."""


class Address(BaseModel):
    model_config = ConfigDict(frozen=True)

    system: str = ""
    attempt: tuple[str, ...] = ()
    """The columns of the table of items, by `system_id`."""
    columns: Literal["", "attempts", "candidates"] = ""
    """Attempts are each compared with the one before, and candidates with the first."""
    dimension: str = ""
    group: str = ""
    search: str = ""
    show: Show = "all"
    by: Literal["", "cost", "latency"] = ""
    page: int = Field(1, ge=1)
    saved: Literal["", "note", "pin"] = ""

    @classmethod
    def of(cls, url: URL) -> Self:
        given: dict[str, Any] = {name: value for name, value in url.query.items() if value}
        try:
            return cls.model_validate(given | {"attempt": tuple(dict.fromkeys(url.query.getall("attempt", ())))})
        except ValidationError as error:
            fault = error.errors()[0]
            raise NotFound(f"This address has a wrong `{fault['loc'][0]}`. {fault['msg']}.") from None

    def link(self, path: str, **changes: Any) -> str:
        """Return the address of that view under the same filters, on its first page unless another is given.

        >>> Address(search="a&b", page=3).link("/items", show="fell")
        '/items?search=a%26b&show=fell'
        """
        changed = self.model_validate(dict(self) | {"page": 1, "saved": ""} | changes)
        return str(URL.build(path=path, query=changed.model_dump(exclude_defaults=True)))


def link(path: str, **filters: Any) -> str:
    return Address().link(path, **filters)


@dataclass(frozen=True)
class Page(Generic[_Row]):
    rows: Sequence[_Row]
    number: int
    last: int
    total: int

    @classmethod
    def of(cls, rows: Sequence[_Row], number: int, size: int) -> Self:
        """A page beyond the end is the last one, since a list can shrink under a bookmark.

        >>> Page.of("abcde", 9, 2)
        Page(rows='e', number=3, last=3, total=5)
        """
        number = min(number, last := max(math.ceil(len(rows) / size), 1))
        return cls(rows[(number - 1) * size : number * size], number, last, len(rows))
