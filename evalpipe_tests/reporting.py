"""Generated projects for the report: as many items, strata and dimensions as are asked for."""

import html
import json
import random
import re
import zlib
from collections import defaultdict
from statistics import mean

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.run.gate_requests import ask
from evalpipe.report.run import report
from evalpipe_tests import gating
from evalpipe_tests.endpoint import Endpoint

APP = """
import zlib

def _chance(*parts):
    return zlib.crc32(repr(parts).encode()) % 1000 / 1000

def _reply(item, manner):
    text = f"{manner} About your message: {item.input} We will look into it and write again within two working days."
    return {"output": text, "cost_usd": 0.002 + _chance(item.input) / 1000}

def v1(item):
    return _reply(item, "Thank you for writing.")

def v2(item):
    return _reply(item, "No." if item.language == "l1" and _chance(item.input) < 0.8 else "Thanks for writing.")
"""
CURT = "The reply opens with a flat refusal."
ANCHORS = {"broken": "It plainly fails.", "slips": "It fails in one place.", "held": "It holds throughout."}
_WORDS = ["order", "parcel", "refund", "invoice", "late", "address", "card", "change", "cancel", "twice", "size"]


def judge():
    """An endpoint that stands in for a model judge, and gives reasons."""

    def label(request):
        if "No. About" in request.text and "Does rule 0 hold?" in request.text:
            return json.dumps({"reason": CURT, "label": "broken"})
        mark = zlib.crc32(request.text.encode())
        reason = f"Reading {mark}: the reply takes up the message, names a next step and keeps one register throughout."
        return json.dumps({"reason": reason, "label": "held" if mark % 10 else "slips"})

    return Endpoint(label)


def write(folder, endpoint, items, *, intents=2, languages=2, dimensions=1, **sections):
    """v2 is curt in the language l1, which the first dimension, d0, sees."""
    chance = random.Random(0)
    rows = [
        {
            "id": f"r{number}",
            "input": f"Case {number}: {' '.join(chance.choices(_WORDS, k=40))}.",
            "intent": f"i{chance.randrange(intents)}",
            "language": f"l{chance.randrange(languages)}",
        }
        for number in range(2 * items)
    ]
    folder.write("logs/requests.jsonl", rows)
    folder.write("app.py", APP)
    folder.configure(
        logs={"path": "logs/*.jsonl"},
        task_set={"size": items, "strata": ["intent", "language"], "sealed_fraction": 0, "min_per_group": 5},
        rubric={f"d{one}": {"question": f"Does rule {one} hold?", "anchors": ANCHORS} for one in range(dimensions)},
        systems={name: {"python": f"app:{name}", "version": "1"} for name in ("v1", "v2")},
        judges={"j1": {"model": "openai/judge", "api_base": endpoint.openai, "concurrency": 32}},
        gate={"baseline": "v1", "require_qualified_judge": False},
    )
    folder.configure(**sections)
    return folder


def decide(folder, candidate, baseline=None):
    """The gate's steps, without a Dagster run."""
    request, call_usage = ask(folder.project, candidate, baseline, None, None), CallUsage()
    return gating.decide(request, call_usage)


def page_of(folder, subject=None):
    """The report's file."""
    file = folder.root / "report.html"
    report.write(folder.project, report.newest(folder.project, subject), file)
    return file


def answer_in(output):
    """The text of an output that the report lists."""
    return html.unescape(re.search(r'<div class="answer"><[^>]+>([^<]*)', output["html"])[1])


class Page:
    """What a report's file holds."""

    def __init__(self, file):
        self.source = file.read_text(encoding="utf-8")
        markup, data = re.search(
            r'</style>(.*)<script type="application/json" id="data">(.*?)</script>', self.source, re.S
        ).groups()
        self.markup, self.data = markup, json.loads(data)
        self.text = " ".join(html.unescape(re.sub("<[^>]+>", " ", re.sub("</?mark>", "", markup))).split())
        self.sections = re.findall(r'<section id="(\w+)"', markup)

    def pairs(self, against="baseline"):
        """By item id, in the first dimension."""
        own = next(one for one in self.data["comparisons"] if one["against"] == against)
        return {self.data["items"][place]["id"]: scores for place, *scores in own["pairs"]}

    def change(self, against="baseline"):
        """Each stratum's mean change, by its share of the traffic. A reserve item has no weight of its own."""
        pairs, strata = self.pairs(against), defaultdict(list)
        for item in self.data["items"]:
            strata[item["stratum"]].append(item)
        return sum(
            sum(item["weight"] or 0 for item in items)
            * mean(pairs[item["id"]][1] - pairs[item["id"]][0] for item in items if item["id"] in pairs)
            for items in strata.values()
        )
