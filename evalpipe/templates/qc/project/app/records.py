"""A made-up system: plain functions in place of a model that reads a listing and writes a product record."""

import re
from collections.abc import Callable
from typing import Any

Record = dict[str, Any]
_CONDITIONS = {"NM": "near_mint", "LP": "lightly_played", "MP": "moderately_played"}


def v1(item: Record) -> Record:
    return _record(item["input"], _price, long_title=True)


def v2(item: Record) -> Record:
    return _record(item["input"], _price, long_title=False)


def v3(item: Record) -> Record:
    return _record(item["input"], lambda written: float(re.sub(r"[^\d.]", "", written)), long_title=False)


def _price(written: str) -> float:
    return float(written.strip("$€ ").replace(",", "."))


def _record(listing: str, read_price: Callable[[str], float], long_title: bool) -> Record:
    lines = dict(line.split(": ", 1) for line in listing.splitlines())
    name, kind, rarity = re.findall(r"(.+) \((\w+), (\w+)\)", lines["Card"])[0]
    set_name, code, year, number, size = re.findall(r"(.+) \[(\w+)\] (\d+), no\. (\d+) of (\d+)", lines["Set"])[0]
    cost, *colours = lines["Cost"].split()
    finish, stats = lines["Finish"], [int(part) for part in lines.get("Stats", "").split("/") if part]
    return {
        "sku": f"{code}-{number}-{finish[0].upper()}",
        "title": f"{name} - {set_name if long_title else code} #{number}" + " (Foil)" * (finish == "foil"),
        "slug": f"{name} {code} {number}".lower().replace(" ", "-"),
        "name": name,
        "type": kind,
        "rarity": rarity,
        "number": number,
        "set": {"code": code, "name": set_name, "year": int(year), "size": int(size)},
        "cost": int(cost),
        "colours": colours,
        "stats": {"attack": stats[0], "defence": stats[1]} if stats else None,
        "finish": finish,
        "condition": "graded" if "Grade" in lines else _CONDITIONS[lines["Condition"]],
        "grade": float(lines["Grade"]) if "Grade" in lines else None,
        "quantity": int(lines["Quantity"]),
        "price": {"amount": read_price(lines["Price"]), "currency": "USD" if "$" in lines["Price"] else "EUR"},
        "image": {"url": lines["Photo"], "alt": f"Front of {name}"},
        "tags": [kind, rarity, finish, *colours],
        "description": f"{name} is a {kind} of {rarity} rarity from {set_name}, which came out in {year}. "
        f"It is card {number} of {size}, and this copy has a {finish} finish.",
    }
