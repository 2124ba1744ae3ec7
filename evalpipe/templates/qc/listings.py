"""Generated listings of cards from a made-up game, each with its entry in the catalogue."""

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
    draw = random.Random(7)
    return "".join(json.dumps(_request(draw, number), ensure_ascii=False) + "\n" for number in range(requests))


def _card(draw: random.Random) -> dict[str, Any]:
    code, kind = draw.choice(list(_SETS)), draw.choices(list(_SECOND), [3, 2, 1])[0]
    name, year, size = _SETS[code]
    return {
        "name": f"{draw.choice(_FIRST)} {draw.choice(_SECOND[kind])}",
        "type": kind,
        "rarity": draw.choices(list(_RARITIES), [5, 3, 2, 1])[0],
        "number": f"{draw.randint(1, size):03}",
        "set": {"code": code, "name": name, "year": year, "size": size},
        "cost": draw.randint(0, 9),
        "colours": sorted(draw.sample(["amber", "azure", "jade", "onyx"], draw.randint(1, 2))),
    }


def _request(draw: random.Random, number: int) -> dict[str, Any]:
    card, market = _card(draw), draw.choices(["us", "de"], [3, 1])[0]
    price = round(_RARITIES[card["rarity"]] * draw.uniform(0.5, 2), 2)
    finish, graded, quantity = draw.choices(["plain", "foil"], [3, 1])[0], draw.random() < 0.25, draw.randint(1, 4)
    its_set = card["set"]
    lines = [
        f"Card: {card['name']} ({card['type']}, {card['rarity']})",
        f"Set: {its_set['name']} [{its_set['code']}] {its_set['year']}, no. {card['number']} of {its_set['size']}",
        f"Cost: {card['cost']} {' '.join(card['colours'])}",
        *([f"Stats: {draw.randint(0, 9)}/{draw.randint(1, 9)}"] if card["type"] == "creature" else []),
        f"Finish: {finish}",
        f"Grade: {draw.choice([8, 8.5, 9, 9.5, 10])}" if graded else f"Condition: {draw.choice(['NM', 'LP', 'MP'])}",
        f"Quantity: {1 if graded else quantity}",
        f"Price: ${price:.2f}" if market == "us" else f"Price: {price:.2f} €".replace(".", ","),
        f"Photo: https://img.cards.example/{its_set['code'].lower()}/l{number}.jpg",
    ]
    facts = {"market": market, "finish": finish, "graded": graded, "asking_price": price, "card_type": card["type"]}
    return {"id": f"listing-{number}", "listing": "\n".join(lines), "catalogue": card, **facts}
