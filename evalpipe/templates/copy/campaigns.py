"""Generated briefs with v1's texts and their clicks, and two simulated raters. No person gave a label."""

import json
import random
from itertools import product

from evalpipe.templates.copy.project.app import judge, writer
from evalpipe.templates.raters import RATERS, slipped

_REQUESTS = 600
_LABELLED = 100
_DISHES = ("Oysters", "Ramen", "Tapas", "Roast lamb", "Mezze", "Dumplings", "Paella", "Fondue")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def generate_campaigns() -> dict[str, str]:
    rng = random.Random(0)
    log, clicks, texts = [], ["id,clicked\n"], {}
    for number, (dish, day, price) in enumerate(rng.sample(list(product(_DISHES, _DAYS, range(12, 60))), _REQUESTS)):
        request_id, brief = f"c{number:04}", f"{dish}, {day}, ${price}"
        text = texts[request_id] = writer.v1({"input": brief})
        placement = "email" if rng.random() < 0.7 else "banner"
        log.append(json.dumps({"id": request_id, "brief": brief, "placement": placement, "text": text}) + "\n")
        atmosphere = judge.ANCHORS["atmosphere"].index(judge.label({}, text, "atmosphere"))
        clicks.append(f"{request_id},{str(rng.random() < 0.05 + 0.08 * atmosphere).lower()}\n")
    files = {"logs/requests.jsonl": log, "outcomes/clicks.csv": clicks} | _labels(rng, texts)
    return {path: "".join(lines) for path, lines in files.items()}


def _labels(rng: random.Random, texts: dict[str, str]) -> dict[str, list[str]]:
    """Under the first wording, one rater looks for things to see and hear, and the other for praise."""
    first, second = ["id,rater,offer,atmosphere\n"], ["id,rater,round,atmosphere\n"]
    offers, atmospheres = judge.ANCHORS["offer"], judge.ANCHORS["atmosphere"]
    for request_id in rng.sample(list(texts), _LABELLED):
        text = texts[request_id]
        offer, sensed = (judge.label({}, text, dimension) for dimension in judge.ANCHORS)
        praised = atmospheres[sum(line in text for line in writer.PRAISE)]
        for rater, felt in zip(RATERS, (sensed, rng.choice((sensed, praised, praised))), strict=True):
            first.append(f"{request_id},{rater},{slipped(rng, offer, offers)},{slipped(rng, felt, atmospheres)}\n")
            second.append(f"{request_id},{rater},2,{slipped(rng, sensed, atmospheres)}\n")
    return {"labels/simulated.csv": first, "reworded/labels/simulated_again.csv": second}
