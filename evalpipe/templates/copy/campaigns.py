"""Generates briefs with their texts and clicks, and the labels of two simulated raters. No person gave a label."""

import json
import random
from datetime import UTC, datetime, timedelta
from itertools import product

from evalpipe.templates.copy.project.app import judge, writer
from evalpipe.templates.raters import RATERS, slipped

_REQUESTS = 600
_LABELLED = 100
_IN_THE_TRIAL = 4000
_START, _APART = datetime(2025, 3, 1, tzinfo=UTC), timedelta(minutes=4)
_DISHES = ("Oysters", "Ramen", "Tapas", "Roast lamb", "Mezze", "Dumplings", "Paella", "Fondue")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def generate_campaigns() -> dict[str, str]:
    rng = random.Random(0)
    briefs = [f"{dish}, {day}, ${price}" for dish, day, price in product(_DISHES, _DAYS, range(12, 60))]
    before = [_serve(rng, number, brief, "v1") for number, brief in enumerate(rng.sample(briefs, _REQUESTS))]
    files = _files(before, "", "requests") | _labels(rng, {request["id"]: request["text"] for request in before})
    numbers = range(_REQUESTS, _REQUESTS + _IN_THE_TRIAL)
    trial = [_serve(rng, number, rng.choice(briefs), rng.choice(("v1", "v2"))) for number in numbers]
    return {path: "".join(lines) for path, lines in (files | _files(trial, "served/", "trial")).items()}


def _serve(rng: random.Random, number: int, brief: str, system: str) -> dict[str, str]:
    text = getattr(writer, system)({"input": brief})
    placement = "email" if rng.random() < 0.7 else "banner"
    atmosphere = judge.ANCHORS["atmosphere"].index(judge.label({}, text, "atmosphere"))
    return {
        "id": f"c{number:04}",
        "timestamp": (_START + number * _APART).isoformat(),
        "session": f"reader-{number}",
        "system": system,
        "brief": brief,
        "placement": placement,
        "text": text,
        "clicked": str(rng.random() < 0.05 + 0.08 * atmosphere).lower(),
    }


def _files(requests: list[dict[str, str]], folder: str, name: str) -> dict[str, list[str]]:
    log = [json.dumps({key: request[key] for key in request if key != "clicked"}) + "\n" for request in requests]
    clicks = ["id,clicked\n", *(f"{request['id']},{request['clicked']}\n" for request in requests)]
    return {f"{folder}logs/{name}.jsonl": log, f"{folder}outcomes/clicks_on_{name}.csv": clicks}


def _labels(rng: random.Random, texts: dict[str, str]) -> dict[str, list[str]]:
    """Write two rounds of labels.

    In the first, one rater looks for things to see and hear, and the other for praise.
    """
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
