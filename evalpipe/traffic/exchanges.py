"""Reads the conversation in a row of the logs."""

from collections.abc import Mapping
from typing import Any

from evalpipe.conversations.exchange import Exchange, read_exchange
from evalpipe.conversations.json_text import exact, nested


def exchange_of(row: Mapping[str, Any]) -> Exchange:
    """A trace's `turn` holds all that followed its input, of which `output` is only the last text."""
    tools = nested(exact(row.get("tools")))
    if row["turn"]:
        return read_exchange(row["input"], row["turn"], None, tools)
    return read_exchange(row["input"], row["output"], nested(exact(row["tool_calls"])), tools)
