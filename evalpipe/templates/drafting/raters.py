"""Two simulated raters, who labelled some of the logged drafts before the set was frozen. No person gave a label."""

import json
import random
import re

from evalpipe.templates.drafting.project.app import judge
from evalpipe.templates.raters import RATERS, slipped

_LABELLED = 240
_ANCHORS = {"tone": ("broken", "slips", "held"), "details": ("lost", "one_missing", "kept")}


def generate_labels(log: str) -> str:
    """A wide label table. Each rater knows the right label, and now and then gives its neighbour."""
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


def _one_detail_each(text: str) -> str:
    """A reader counts a phone number as one detail, however many groups of digits it has."""
    return re.sub(r"\+\d[\d ]+\d", lambda number: number[0].replace(" ", ""), text)
