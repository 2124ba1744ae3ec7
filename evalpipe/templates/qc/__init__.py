"""Quality control with no judge: sellers' listings of collectible cards become product records."""

from pathlib import Path

from evalpipe.templates.qc.listings import generate_log
from evalpipe.templates.template import Step, Template, Tour, files_in


def build() -> Template:
    files = files_in(Path(__file__).parent / "project") | {"logs/listings.jsonl": generate_log()}
    introduction = (
        "This project turns a seller's listing of a collectible card into a product record. A parser can decide every "
        "rule about such a record, so there is no rubric and no judge. The game, the listings and the system are made "
        "up: the logs are generated, and the system is a plain function in app/."
    )
    steps = [
        Step("Draw a task set from the logs.", ["freeze"]),
        Step("Check v1, the version in production. One rule only warns.", ["check", "v1"]),
        Step("v2 shortens the titles that were too long, so it should be promoted.", ["gate", "v2"]),
        Step("v3 reads prices in another way, and misreads those with a decimal comma.", ["check", "v3"]),
    ]
    return Template(files, Tour(introduction, steps))
