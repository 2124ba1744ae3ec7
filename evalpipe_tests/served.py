"""Generated traffic of two systems, in sessions whose requests are alike, with outcomes in a file of their own."""

import csv
import io
import random
from datetime import UTC, datetime

from evalpipe.monitoring.run import online, request_metrics
from evalpipe.traffic.run import ingest

START = int(datetime(2025, 3, 1, tzinfo=UTC).timestamp())
DAY = 86400
DRAFT = "Thank you for writing to us."
TOPICS = ("refund", "parcel", "invoice", "password", "address", "warranty")
SETTINGS = {
    "accepted": "action = 'sent'",
    "sent": "final_text",
    "escalated": "action = 'escalated'",
    "resolved": "action = 'sent'",
    "format_failure": "not parsed",
    "candidate": "v2",
    "split": 0.5,
}


def generate(sessions=1500, days=10, system_of=lambda rng, day: rng.choice(["v1", "v2"]), change=None, seed=0):
    """Requests, each with its outcome's columns. `change(rng, request)` makes one of v2's what it is."""
    rng, requests = random.Random(seed), []
    for session in range(sessions):
        at = START + session * days * DAY // sessions
        system, liking = system_of(rng, (at - START) // DAY), rng.betavariate(2, 2)
        language, pace = "tr" if rng.random() < 0.3 else "en", rng.lognormvariate(6, 0.2)
        for turn in range(rng.randint(1, 4)):
            request = {
                "id": f"r{session}-{turn}", "timestamp": at + 20 * turn, "session": f"s{session}", "system": system,
                "input": f"About my {rng.choice(TOPICS)} and {rng.choice(TOPICS)}", "output": DRAFT,
                "language": language, "latency_ms": round(pace * rng.lognormvariate(0, 0.2)), "cost_usd": 0.002,
                "parsed": rng.random() > 0.02, "action": "sent" if rng.random() < liking else "escalated",
            }  # fmt: skip
            if change and system == "v2":
                change(rng, request)
            request["final_text"] = DRAFT.replace("us", "me") if request["action"] == "sent" else None
            requests.append(request)
    return requests


def write(folder, requests, **settings):
    late = ("action", "final_text")
    folder.write("logs/log.jsonl", [{key: one[key] for key in one if key not in late} for one in requests])
    table = io.StringIO()
    csv.writer(table).writerows(
        [("id", *late), *((one["id"], *map(one.get, late)) for one in requests if one["action"])]
    )
    folder.write("outcomes/actions.csv", table.getvalue())
    logs = {"path": "logs", "join": "outcomes/*.csv"}
    folder.configure(logs=logs, task_set={"strata": ["language"]}, monitor=SETTINGS | settings)
    return folder


def measured(folder):
    """The online part of `monitor`, through the steps alone."""
    for step in (ingest, request_metrics):
        step.run(folder.project)
    return online.run(folder.project)
