"""Simulates two raters, who label some logged drafts and the sheets that the demo draws. No person gave a label."""

import csv
import json
import random
import re
from pathlib import Path

from evalpipe.templates.drafting.project.app import judge
from evalpipe.templates.raters import RATERS, slipped

SHEETS = "labels/sample-*-simulated-?.csv"
_LABELLED = 120
_ANCHORS = {"tone": ("broken", "slips", "held"), "details": ("lost", "one_missing", "kept")}


def generate_labels(log: str) -> str:
    """Return a wide label table. Each rater knows the right label, and now and then gives its neighbour."""
    rng = random.Random(1)
    requests = [request for request in map(json.loads, log.splitlines()) if request["draft"]]
    lines = [f"id,rater,{','.join(_ANCHORS)}\n"]
    for request in rng.sample(requests, _LABELLED):
        item = {"input": _one_detail_each(request["note"]), "attributes": request}
        right = {name: judge.label(item, _one_detail_each(request["draft"]), name) for name in _ANCHORS}
        for rater in RATERS:
            given = [slipped(rng, label, _ANCHORS[name]) for name, label in right.items()]
            lines.append(f"{request['request_id']},{rater},{','.join(given)}\n")
    return "".join(lines)


def fill_in_sheets(folder: Path) -> None:
    """Fill in the empty cells of the sheets that the demo has drawn."""
    for sheet in folder.glob(SHEETS):
        with sheet.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        for row in rows:
            attributes = dict(line.split(": ", 1) for line in row["attributes"].splitlines())
            # A sheet has an apostrophe before the note's @, for the sake of spreadsheets.
            item = {"input": row["input"].removeprefix("'"), "attributes": attributes}
            rng = random.Random(row["rater"] + row["input"])
            for name, anchors in _ANCHORS.items():
                row[name] = row[name] or slipped(rng, judge.label(item, row["output"], name), anchors)
        with sheet.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, rows[0], quoting=csv.QUOTE_ALL)
            writer.writeheader()
            writer.writerows(rows)


def _one_detail_each(text: str) -> str:
    """Close up each phone number, since a reader counts it as one detail however many groups of digits it has."""
    return re.sub(r"\+\d[\d ]+\d", lambda number: number[0].replace(" ", ""), text)
