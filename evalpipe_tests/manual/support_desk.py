"""A generated support desk for the tutorial: its logs, a model that answers and judges, and simulated raters."""

import csv
import random
from datetime import UTC, datetime, timedelta

from evalpipe_tests.endpoint import verdict

TOPICS = {
    "delivery": "Where is my {thing}? I ordered it {days} days ago.",
    "refund": "The {thing} broke after {days} days. Can I have my money back?",
    "account": "I cannot log in to review the {thing} that I bought {days} days ago.",
}
THINGS = ("kettle", "lamp", "chair", "rucksack", "blanket", "radio", "teapot", "mirror", "doormat", "bicycle pump")
NAMES = ("Olivia Bennett", "Marcus Okafor", "Priya Hughes", "Tobias Brandt")
STEP, NO_STEP = "Open Orders and press Help.", "That is a pity."


def requests(day, count):
    rng = random.Random(day)
    for number in range(count):
        intent, name = rng.choices(list(TOPICS), [70, 22, 8])[0], rng.choice(NAMES)
        question = TOPICS[intent].format(thing=rng.choice(THINGS), days=rng.randint(2, 300))
        yield {
            "request_id": f"req-{day}-{number}",
            "timestamp": (datetime(2026, 3, day, tzinfo=UTC) + timedelta(seconds=30 * number)).isoformat(),
            "intent": intent,
            "customer_name": name,
            "question": f"{question} {name}",
            "answer": f"Thank you for writing, {name}. {NO_STEP if rng.random() < 0.25 else STEP}",
        }


def model(request):
    """As the candidate it is a little better than what was logged. As the judge it sees what the raters see."""
    if "claude" in request.body["model"]:
        return verdict("vague" if NO_STEP in request.text else "clear")
    return f"Thank you for your message. {NO_STEP if random.Random(request.text).random() < 0.15 else STEP}"


def fill_in(sheet, dimension):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {dimension: "vague" if NO_STEP in row["output"] else "clear"} for row in rows)
