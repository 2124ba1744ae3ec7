"""A verdict on an agent's steps must not seem to cover a tool that none of them calls."""

from collections.abc import Iterator, Sequence

from evalpipe.conversations.steps import tools_called
from evalpipe.errors import either
from evalpipe.tasksets.item import Item


def notes(items: Sequence[Item]) -> Iterator[str]:
    """Only open items are looked at, so that the note tells nothing of a sealed one."""
    steps = [item for item in items if item.subset != "sealed"]
    called = {name for item in steps for name in tools_called(item.reference)}
    offered = {(tool.get("function") or {}).get("name") for item in steps if called for tool in item.tools or ()}
    if untested := sorted(str(name) for name in offered - called if name):
        yield (
            f"No open step that was tested calls {either(untested, 'or')}, which the agent is offered. "
            "Add a case for each such tool that matters."
        )
