"""An agent's tool loop. In production `call_tool` would run the tool; here evalpipe answers from the log."""

import json
import re
from typing import Any

REPLIES = {
    "track_parcel": "Order {order} arrives in {days_left} days.",
    "change_address": "Order {order} now goes to locker {locker}.",
    "refund_order": "Order {order} is refunded with ${refunded}.",
}


def v1(item: Any) -> str:
    return run_turn(item)


def v2(item: Any) -> str:
    return run_turn(item, greeting="Thanks for waiting. ")


def v3(item: Any) -> str:
    return run_turn(item, greeting="Thanks for waiting. ", units_per_dollar=100)


def run_turn(item: Any, greeting: str = "", units_per_dollar: int = 1) -> str:
    known: dict[str, Any] = {}
    while call := next_call(item.input, known, units_per_dollar):
        name, arguments = call
        known |= json.loads(item.call_tool(name, arguments)) | {"last_tool": name}
    if "error" in known:
        return "Something went wrong on our side. A colleague will write to you."
    return greeting + REPLIES[known["last_tool"]].format(**known)


def next_call(messages: list[Any], known: dict[str, Any], units_per_dollar: int) -> tuple[str, dict[str, Any]] | None:
    """Choose the next call, as a model would, or return None when it is time to reply."""
    question = messages[0]["content"]
    if not known:
        # The address is a pseudonym here, and the log's calls and results hold the same one.
        return "find_order", {"email": re.findall(r"It was (\S+),", messages[-1]["content"])[0]}
    if "error" in known or known["last_tool"] != "find_order":
        return None
    if "refund" in question:
        return "refund_order", {"order": known["order"], "amount": known["price"] * units_per_dollar}
    if lockers := re.findall(r"locker (\d+)", question):
        return "change_address", {"order": known["order"], "locker": int(lockers[0])}
    return "track_parcel", {"order": known["order"]}
