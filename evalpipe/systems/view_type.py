"""The type in which users' code gets an item. It imports nothing heavy, as it also runs inside their application."""

from copy import deepcopy
from typing import Any

RARE_PARTS = ("tools", "media")
"""An item has these keys only where it has such a part. As attributes they are None otherwise."""


class View(dict[str, Any]):
    """A dict whose keys can also be read as attributes: item["input"] or item.input."""

    def __getstate__(self) -> None:
        """Leave `call_tool` out of a pickle, as it cannot reach another process."""

    def __deepcopy__(self, memo: dict[int, Any]) -> "View":
        copy = View(deepcopy(dict(self), memo))
        vars(copy).update(vars(self))
        return copy

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            if name in RARE_PARTS:
                return None
            raise AttributeError(f'the item has no "{name}", only {", ".join(self)}') from None
