"""An item as the users' code and templates see it. It never holds the reference."""

from copy import deepcopy
from typing import Any

from evalpipe.tasksets.item import Item


class View(dict[str, Any]):
    """A dict whose keys can also be read as attributes: item["input"] or item.input."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f'the item has no "{name}", only {", ".join(self)}') from None


def view_of(item: Item, **more: Any) -> View:
    """Return a copy of the item, so that a function that appends to the messages changes nothing for the next."""
    parts = {"id": item.item_id, "input": item.input, "context": item.context, "attributes": View(item.attributes)}
    return View(deepcopy({**item.attributes, **parts, **more}))
