"""A made-up judge: a plain function in place of a model. It sees the conversation, the context and the tool calls."""

import re
from typing import Any


def label(item: dict[str, Any], output: str, dimension: str) -> str:
    said = " ".join(message["content"] for message in item["input"] if message["role"] == "user")
    looked_up = {call["arguments"].get("order") for call in item["tool_calls"] or []}
    if not looked_up.issuperset(re.findall(r"ORD-\d+", said)):
        return "no"
    quoted = [page["id"] for page in item["context"] if page["text"] in output]
    if set(quoted) & set(item["reference"]):
        return "yes"
    topics = {page.partition("-")[0] for page in item["reference"]}
    return "near" if any(page.partition("-")[0] in topics for page in quoted) else "no"
