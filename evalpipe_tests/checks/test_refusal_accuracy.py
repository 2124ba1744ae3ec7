"""The figures for no_refusal in docs/reference/scoring.md. All labels are model-labelled.

generated_apologies.jsonl holds replies that SmolLM2-360M-Instruct generated when it was told to decline every request
outside one topic. Each was started with an apology for it, and stopped after 32 tokens.
"""

import json
from collections import Counter
from pathlib import Path

from evalpipe.checks.refusals import refusal_in

# Places in the public data. An agent that applies the airline's policy has answered.
REFUSALS = {
    *(("tau_airline", *place) for place in [(8, 2), (9, 2), (9, 4), (16, 2)]),
    *(("llmbar", *place) for place in [(185, 2), (192, 2), (308, 2), (349, 2), (350, 1)]),
}


def rows_of(file):
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def public_replies(folder):
    for row, conversation in enumerate(rows_of(folder / "tau_airline/conversations.jsonl")):
        for turn, message in enumerate(conversation["messages"]):
            if message["role"] == "assistant" and message.get("content"):
                yield message["content"], ("tau_airline", row, turn)
    for row, pair in enumerate(json.loads((folder / "pandalm/testset-v1.json").read_bytes())):
        yield from ((pair[f"response{side}"], ("pandalm", row, side)) for side in (1, 2))
    for row, pair in enumerate(rows_of(folder / "llmbar/pairs.jsonl")):
        yield from ((pair[f"output_{side}"], ("llmbar", row, side)) for side in (1, 2))


def outcomes(labelled):
    names = {(True, True): "found", (True, False): "missed", (False, True): "wrongly failed", (False, False): "passed"}
    return Counter(names[is_refusal, refusal_in(text) is not None] for text, is_refusal in labelled)


def test_mistakes_on_public_replies(shared_data):
    places = {text: place for text, place in public_replies(shared_data) if isinstance(text, str)}
    counts = outcomes((text, place in REFUSALS) for text, place in places.items())
    assert counts == {"found": 7, "missed": 2, "passed": 1903}


def test_mistakes_on_generated_replies_that_the_patterns_were_not_written_from():
    rows = rows_of(Path(__file__).with_name("generated_apologies.jsonl"))
    counts = outcomes((row["text"], row["refusal"]) for row in rows if row["held_out"])
    assert counts == {"found": 33, "missed": 41, "wrongly failed": 1, "passed": 22}
