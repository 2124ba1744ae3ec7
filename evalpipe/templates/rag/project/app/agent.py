"""A made-up agent: plain functions in place of a model. Its versions differ only in how they retrieve."""

import json
import re
from pathlib import Path
from typing import Any

Json = dict[str, Any]
_PAGES: list[Json] = json.loads((Path(__file__).parents[1] / "help_pages.json").read_text(encoding="utf-8"))
_SYNONYMS = {"refund": "return", "shipping": "delivery", "fix": "repair", "sizing": "fitting"}


def v1(item: Json) -> Json:
    return _answer(item["input"], synonyms={}, last_turn_only=False)


def v2(item: Json) -> Json:
    return _answer(item["input"], synonyms=_SYNONYMS, last_turn_only=False)


def v3(item: Json) -> Json:
    return _answer(item["input"], synonyms=_SYNONYMS, last_turn_only=True)


def _retrieve(query: str, synonyms: dict[str, str]) -> list[Json]:
    words = {synonyms.get(word, word) for word in re.findall(r"\w+", query.lower())}
    best = sorted(_PAGES, key=lambda page: -len(words.intersection(page["keywords"])))
    return [{"id": page["id"], "text": page["text"]} for page in best[:4]]


def _answer(messages: list[Json], synonyms: dict[str, str], last_turn_only: bool) -> Json:
    turns = [message["content"] for message in messages if message["role"] == "user"]
    orders = re.findall(r"ORD-\d+", " ".join(turns))
    query = turns[-1] if last_turn_only else " ".join(turns)
    pages = _retrieve(query, synonyms)
    calls = [{"name": "look_up_order", "arguments": {"order": order}} for order in orders]
    found = "".join(f"I have found your order {order}. " for order in orders)
    return {
        "output": f"{found}Here is what our help pages say about that. {pages[0]['text']} [{pages[0]['id']}]",
        "context": pages,  # takes the place of the item's, so each version is judged on its own documents
        "tool_calls": [*calls, {"name": "search_help", "arguments": {"query": query}}],
        "finish_reason": "stop",
    }
