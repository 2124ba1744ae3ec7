"""Rules that are easier to say in Python. Each gets the item, and the output or the field that the check names."""

import json
from typing import Any


def sku_is_built_from_the_record(item: dict[str, Any], output: str) -> tuple[bool, str]:
    try:
        record = json.loads(output)
        wanted = f"{record['set']['code']}-{record['number']}-{record['finish'][0].upper()}"
        return record["sku"] == wanted, f"{record['sku']}, where the record gives {wanted}"
    except (ValueError, LookupError, TypeError):
        return False, "no record to build it from"


def in_alphabetical_order(item: dict[str, Any], entries: Any) -> bool:
    return isinstance(entries, list) and entries == sorted(entries, key=str)
