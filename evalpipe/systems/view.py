"""An item as the users' code and templates see it. It never holds the reference."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from evalpipe.conversations.sending_media import Parts, mentioned_in
from evalpipe.systems.replies import plain_json
from evalpipe.tasksets.item import Item

_RARE_PARTS = ("tools", "media")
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
            if name in _RARE_PARTS:
                return None
            raise AttributeError(f'the item has no "{name}", only {", ".join(self)}') from None


def view_of(item: Item, **more: Any) -> View:
    """Return a copy of the item, so that a function that appends to the messages changes nothing for the next."""
    parts = {"id": item.item_id, "input": item.input, "context": item.context, "attributes": View(item.attributes)}
    # A picture in a logged result is for whoever has been given that result.
    media = mentioned_in([item.input, more], item.media)
    rare = {name: part for name, part in zip(_RARE_PARTS, (item.tools, media), strict=True) if part}
    return View(deepcopy({**rare, **item.attributes, **parts, **more}))


def with_tools(view: View, answer: Callable[[str, Any], str], media: Parts | None) -> View:
    """Give a view the method `call_tool`. It is no key, so no logged result shows when the view is printed or sent."""

    def call_tool(name: str, arguments: Any = None) -> str:
        if not isinstance(name, str):
            raise TypeError("call_tool takes a tool's name, and then its arguments")
        result = answer(name, plain_json({} if arguments is None else arguments))
        if returned := mentioned_in(result, media):
            view["media"] = (view.media or {}) | deepcopy(returned)
        return result

    vars(view)["call_tool"] = call_tool
    return view
