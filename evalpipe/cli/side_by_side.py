"""The command that shows several systems' replies to one input."""

from typing import Annotated

import typer

from evalpipe.cli.session import AsJson, Folder, MaxCost, session
from evalpipe.errors import EvalpipeError

_NO_ATTRIBUTES = ("id", "input", "context", "reference", "names")


def try_input(
    context: typer.Context,
    text: Annotated[str, typer.Argument(metavar="INPUT", help="A text, or chat messages as JSON.")],
    systems: Annotated[list[str], typer.Argument(metavar="SYSTEM...", help="Systems in evalpipe.yaml.")],
    is_item: Annotated[bool, typer.Option("--item", help="INPUT is the id of an open item or of its request.")] = False,
    given_context: Annotated[str | None, typer.Option("--context", metavar="TEXT", help="The text's context.")] = None,
    attribute: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An attribute of the text. It may be repeated.")
    ] = None,
    max_cost: MaxCost = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Show several systems' replies to one input, side by side. It needs no task set.

    The input is pseudonymised as a logged request is. No check or judge is run and no output is stored, but the same
    input on an unchanged system is not paid for twice. A sealed item is refused.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.calls.spending import Paid, Spending
        from evalpipe.calls.usage import CallUsage
        from evalpipe.report.side_by_side import print_side_by_side
        from evalpipe.systems.run import side_by_side

        if is_item and (attribute or given_context is not None):
            raise EvalpipeError("An item has its own context and attributes. Leave out --context and --attribute.")
        workspace, usage = current.workspace, CallUsage.within(max_cost)
        if is_item:
            result = side_by_side.on_item(workspace, text, systems, usage)
        else:
            attributes = dict(map(_name_and_value, attribute or ()))
            result = side_by_side.on_text(workspace, text, systems, usage, given_context, attributes)
        current.show(Paid(result, Spending.of(usage)), print_side_by_side)


def _name_and_value(written: str) -> tuple[str, str]:
    name, equals, value = written.partition("=")
    if not (name and equals) or name in _NO_ATTRIBUTES:
        raise EvalpipeError(f'"{written}" is no attribute. Write one as in --attribute language=en.')
    return name, value
