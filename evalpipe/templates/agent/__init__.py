"""A shop's agent, whose tool loop runs on the results in its logs."""

from pathlib import Path

from evalpipe.templates.agent.conversations import generate_log
from evalpipe.templates.template import Step, Template, Tour, files_in


def build() -> Template:
    files = files_in(Path(__file__).parent / "project") | {"logs/turns.jsonl": generate_log()}
    introduction = (
        "This project is a shop's agent. It looks up orders, tracks parcels, refunds and changes addresses. Its tool "
        "loop runs on the results in the logs, so no tool runs and nothing is refunded. Its traffic and its model are "
        "made up: the logs are generated, and a plain function in app/ stands in for the model."
    )
    steps = [
        Step("Draw a task set. Each item keeps the results of the calls that were logged for it.", ["freeze"]),
        Step("Score v1. Its calls are answered from the log.", ["score", "v1"]),
        Step("v2 words its replies anew and acts as before, so it should be promoted.", ["gate", "v2"]),
        Step("v3 gives one rare tool an amount in cents, in the middle of the turn.", ["gate", "v3"]),
    ]
    return Template(files, Tour(introduction, steps))
