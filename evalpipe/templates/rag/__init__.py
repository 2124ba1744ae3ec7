"""A support agent that holds a conversation, calls tools and cites what it retrieved."""

from pathlib import Path

from evalpipe.templates.rag.conversations import generate_log
from evalpipe.templates.template import Step, Template, Tour, files_in


def build() -> Template:
    files = files_in(Path(__file__).parent / "project") | {"logs/conversations.jsonl": generate_log()}
    introduction = (
        "This project is a bicycle shop's support agent. It holds a conversation, looks up orders, searches the help "
        "pages and cites them. Its candidates change only the retriever. Its traffic, agent and judge are made up: the "
        "logs are generated, and the agent and the judge are plain functions in app/."
    )
    steps = [
        Step("Draw a task set from the logged conversations.", ["freeze"]),
        Step("Score v1, whose retriever matches the customer's very words.", ["score", "v1"]),
        Step("v2's retriever knows synonyms, so it should be promoted.", ["gate", "v2"]),
        Step("v3's knows them too, but reads only the last turn, and so loses follow-up questions.", ["gate", "v3"]),
    ]
    return Template(files, Tour(introduction, steps))
