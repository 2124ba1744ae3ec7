"""Generates listings of cards from a made-up game, each with its entry in the catalogue."""

import json
import random
from typing import Any

_SETS = {
    "EMB": ("Ember Wake", 2019, 120),
    "TID": ("Tidal Court", 2021, 144),
    "HOL": ("Hollow Crown of Winter", 2024, 96),
}
_RARITIES = {"common": 1, "uncommon": 3, "rare": 20, "mythic": 120}
_FIRST = ["Ashen", "Gilded", "Moonlit", "Restless", "Thornbound", "Everwatchful"]
_SECOND = {"creature": ["Heron", "Warden", "Salamander"], "spell": ["Bargain", "Tempest"], "relic": ["Astrolabe"]}


def generate_log(requests: int = 400) -> str:
    rng = random.Random(7)
    return "".join(json.dumps(_request(rng, number), ensure_ascii=False) + "\n" for number in range(requests))


def _card(rng: random.Random) -> dict[str, Any]:
    code, kind = rng.choice(list(_SETS)), rng.choices(list(_SECOND), [3, 2, 1])[0]
    name, year, size = _SETS[code]
    return {
        "name": f"{rng.choice(_FIRST)} {rng.choice(_SECOND[kind])}",
        "type": kind,
        "rarity": rng.choices(list(_RARITIES), [5, 3, 2, 1])[0],
        "number": f"{rng.randint(1, size):03}",
        "set": {"code": code, "name": name, "year": year, "size": size},
        "cost": rng.randint(0, 9),
        "colours": sorted(rng.sample(["amber", "azure", "jade", "onyx"], rng.randint(1, 2))),
    }


def _request(rng: random.Random, number: int) -> dict[str, Any]:
    card, market = _card(rng), rng.choices(["us", "de"], [3, 1])[0]
    price = round(_RARITIES[card["rarity"]] * rng.uniform(0.5, 2), 2)
    finish, graded, quantity = rng.choices(["plain", "foil"], [3, 1])[0], rng.random() < 0.25, rng.randint(1, 4)
    its_set = card["set"]
    lines = [
        f"Card: {card['name']} ({card['type']}, {card['rarity']})",
        f"Set: {its_set['name']} [{its_set['code']}] {its_set['year']}, no. {card['number']} of {its_set['size']}",
        f"Cost: {card['cost']} {' '.join(card['colours'])}",
        *([f"Stats: {rng.randint(0, 9)}/{rng.randint(1, 9)}"] if card["type"] == "creature" else []),
        f"Finish: {finish}",
        f"Grade: {rng.choice([8, 8.5, 9, 9.5, 10])}" if graded else f"Condition: {rng.choice(['NM', 'LP', 'MP'])}",
        f"Quantity: {1 if graded else quantity}",
        f"Price: ${price:.2f}" if market == "us" else f"Price: {price:.2f} €".replace(".", ","),
        f"Photo: https://img.cards.example/{its_set['code'].lower()}/l{number}.jpg",
    ]
    facts = {"market": market, "finish": finish, "graded": graded, "asking_price": price, "card_type": card["type"]}
    return {"id": f"listing-{number}", "listing": "\n".join(lines), "catalogue": card, **facts}
