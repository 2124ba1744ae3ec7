"""An item as the users' code and templates see it. It never holds the reference."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

from evalpipe.config.project import Project
from evalpipe.conversations.sending_media import Parts, mentioned_in
from evalpipe.systems.replies import plain_json
from evalpipe.systems.view_type import RARE_PARTS, View
from evalpipe.tasksets.item import Item


def view_of(item: Item, **more: Any) -> View:
    """Return a copy of the item, so that a function that appends to the messages changes nothing for the next."""
    parts = {"id": item.item_id, "input": item.input, "context": item.context, "attributes": View(item.attributes)}
    # A picture in a logged result is for whoever has been given that result.
    media = mentioned_in([item.input, more], item.media)
    rare = {name: part for name, part in zip(RARE_PARTS, (item.tools, media), strict=True) if part}
    return View(deepcopy({**rare, **item.attributes, **parts, **more}))


def for_a_system(project: Project, item: Item) -> Item:
    """Take out the built-in attribute `step`, under any name. It tells which tool the system is expected to call."""
    logs = project.config.logs
    if not (logs and logs.turns == "all"):
        return item
    shown = {name: value for name, value in item.attributes.items() if logs.attributes.get(name, name) != "step"}
    return replace(item, attributes=shown)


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
