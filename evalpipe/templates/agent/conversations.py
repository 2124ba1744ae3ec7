"""Generates a shop agent's log: one row for each turn, with its tool calls and their results."""

import json
import random
from typing import Any

_TURNS = 160
_SHARES = {"track_parcel": 0.55, "change_address": 0.3, "refund_order": 0.15}
_QUESTIONS = {
    "track_parcel": ("Where is my {product}?", "The {product} has not come. Where is it?"),
    "change_address": ("Please send the {product} to locker {locker}.", "Can the {product} go to locker {locker}?"),
    "refund_order": ("The {product} came broken. I want a refund.", "Please refund the {product}."),
}
_CHANNELS = ("web", "app")
_PRODUCTS = ("kettle", "lamp", "backpack", "blanket", "teapot", "umbrella", "toaster", "doormat")


def _tool(name: str, description: str, **types: str) -> dict[str, Any]:
    properties = {argument: {"type": kind} for argument, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types), "additionalProperties": False}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


_TOOLS = [
    _tool("find_order", "Find a customer's latest order.", email="string"),
    _tool("track_parcel", "Say where an order's parcel is.", order="string"),
    _tool("change_address", "Send an order to a parcel locker.", order="string", locker="integer"),
    _tool("refund_order", "Refund an amount in dollars.", order="string", amount="number"),
]


def generate_log() -> str:
    generator = random.Random(0)
    return "".join(json.dumps(_row(number, generator)) + "\n" for number in range(_TURNS))


def _row(number: int, generator: random.Random) -> dict[str, Any]:
    [tool] = generator.choices(list(_SHARES), list(_SHARES.values()))
    email, order, product = f"customer{number}@example.com", f"A{1000 + number}", generator.choice(_PRODUCTS)
    price, locker, days = generator.randrange(12, 90), generator.randrange(1, 60), generator.randrange(2, 7)
    messages = [
        {"role": "user", "content": generator.choice(_QUESTIONS[tool]).format(product=product, locker=locker)},
        {"role": "assistant", "content": "Which e-mail address did you order with?"},
        {"role": "user", "content": f"It was {email}, on day {number + 1} of the sale."},
    ]
    actions: dict[str, tuple[dict[str, Any], dict[str, Any], str]] = {
        "track_parcel": ({}, {"days_left": days}, f"Order {order} arrives in {days} days."),
        "change_address": ({"locker": locker}, {"locker": locker}, f"Order {order} now goes to locker {locker}."),
        "refund_order": ({"amount": price}, {"refunded": price}, f"Order {order} is refunded with ${price}."),
    }
    arguments, result, reply = actions[tool]
    turn = [
        *_call("find_order", {"email": email}, {"order": order, "email": email, "product": product, "price": price}),
        *_call(tool, {"order": order, **arguments}, result),
        {"role": "assistant", "content": reply},
    ]
    channel = _CHANNELS[number % len(_CHANNELS)]
    return {"id": f"turn-{number}", "messages": messages, "turn": turn, "tools": _TOOLS, "channel": channel}


def _call(name: str, arguments: dict[str, Any], result: dict[str, Any]) -> list[dict[str, Any]]:
    call = {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": json.dumps(result)},
    ]
