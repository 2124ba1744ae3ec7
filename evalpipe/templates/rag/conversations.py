"""Generates conversations with a bicycle shop's support agent, each with the help page that answers it."""

import json
import random
from typing import Any

_REQUESTS = 900
# By topic: what the help pages call it, and what customers also call it.
_TOPICS = {
    "returns": ("a return", "a refund"),
    "delivery": ("delivery", "shipping"),
    "repairs": ("a repair", "a fix"),
    "fitting": ("a fitting", "a sizing"),
}
_QUESTIONS = {
    "time": ["How long does {} take?", "How many days should I allow for {}?"],
    "price": ["What does {} cost?", "Is there a fee for {}?"],
}
_BIKES = ["gravel", "cargo", "folding", "touring", "city", "road", "mountain", "tandem"]
_OPENINGS = ["Hello.", "Hi there.", "Good morning.", "Quick question.", "Sorry to bother you."]


def generate_log() -> str:
    rng = random.Random(11)
    return "".join(json.dumps(_request(rng, number)) + "\n" for number in range(_REQUESTS))


def _request(rng: random.Random, number: int) -> dict[str, Any]:
    topic, asked = rng.choice(list(_TOPICS)), rng.choice(list(_QUESTIONS))
    words, question = _TOPICS[topic][rng.random() < 0.35], rng.choice(_QUESTIONS[asked])
    order = f"ORD-{rng.randint(1000, 9999)}" if rng.random() < 0.3 else None
    opening = f"{rng.choice(_OPENINGS)} I have a {rng.choice(_BIKES)} bike" + (f", order {order}." if order else ".")
    follow_up = rng.random() < 0.25
    if follow_up:
        call = {"name": "search_help", "arguments": json.dumps({"query": words})}
        messages: list[dict[str, Any]] = [
            {"role": "user", "content": f"{opening} Can you arrange {words}?"},
            {"role": "assistant", "content": None, "tool_calls": [{"id": "c1", "type": "function", "function": call}]},
            {"role": "tool", "tool_call_id": "c1", "content": "The shop offers this."},
            {"role": "assistant", "content": "Yes, we can. What would you like to know?"},
            {"role": "user", "content": question.format("that")},
        ]
    else:
        messages = [{"role": "user", "content": f"{opening} {question.format(words)}"}]
    return {
        "id": f"request-{number}",
        "messages": messages,
        "turn": "follow_up" if follow_up else "first",
        "order_id": order,
        "relevant_pages": [f"{topic}-{asked}"],
    }
