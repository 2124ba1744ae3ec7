"""The page, put together. Users' text stays text in it, and its own policy forbids any other script and any request."""

import base64
import hashlib
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import orjson
from markupsafe import Markup, escape

from evalpipe.display.html import STYLESHEET
from evalpipe.report import drift, goodhart, online, predictions, shadow, terminal, verdict
from evalpipe.report.answer import answer_in_words, claim_in_words
from evalpipe.report.falls import cases_in_words, falls_in_words
from evalpipe.report.html import bounds, changes, figures, findings, history
from evalpipe.report.judge_errors import errors_in_words
from evalpipe.report.judges import judged_by
from evalpipe.results import from_json
from evalpipe.stats.misclassification import JudgeErrors
from evalpipe.wording import PER, amount, counted

_HERE = Path(__file__).parent
_STYLES = ("page.css", "figures.css", "items.css")
_SCRIPTS = ("listing.js", "marking.js", "card.js", "explorer.js", "heat_map.js")
SECTIONS = {
    "changes": "What changed",
    "scores": "Scores",
    "groups": "Groups",
    "predictions": "Predictions",
    "seal": "Seal",
    "checks": "Checks",
    "budgets": "Latency and cost",
    "judges": "Judges",
    "power": "Bounds",
    "releases": "Releases",
    "shadow": "Shadow",
    "online": "Online",
    "drift": "Drift",
    "goodhart": "Goodhart",
}
"""Each template in templates/sections, with its title, from the top down. One that renders nothing is left out."""
_IN_SHADOW = ("shadow", "scores", "groups", "predictions", "checks", "budgets", "power")
# Nothing else can end a script element, or keep it from ending.
_ENDS_A_SCRIPT = re.compile(rb"<(?=!|/?script)", re.IGNORECASE)


def render(report: Mapping[str, Any]) -> str:
    """`report` is what `report.run.report.gather` gives."""
    templates = environment()
    names = _IN_SHADOW if report["in_shadow"] else SECTIONS
    bodies = {name: templates.get_template(f"sections/{name}.html").render(report).strip() for name in names}
    script = _joined(_SCRIPTS)
    answer = report["answer"]
    for_script = report["listing"] | {
        "rubric": {
            name: wording | {"anchors": list(wording["anchors"].items())}
            for name, wording in report["grounds"]["rubric"].items()
        },
        "blocking": [check.name for check in answer.checks if check.blocks],
        "falls": [falls for falls, _ in falls_in_words(answer)],
    }
    return templates.get_template("page.html").render(
        report,
        sections=[(name, SECTIONS[name], Markup(body)) for name, body in bodies.items() if body],
        next_step=_next_step(report),
        style=Markup(_joined(_STYLES) + STYLESHEET.read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=Markup(_ENDS_A_SCRIPT.sub(rb"\\u003c", orjson.dumps(for_script)).decode()),
    )


def _next_step(report: Mapping[str, Any]) -> str:
    if block := report["overruled_by"]:
        return f"read what failed with `evalpipe report {block.decision_id}`. Mend it, and give it a new version."
    return shadow.next_step(report["answer"]) if report["in_shadow"] else verdict.next_step(report["answer"])


@cache
def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"changes": changes, "figures": figures, "findings": findings, "history": history}
    templates.globals |= {"bounds": bounds, "online": online, "predictions": predictions, "PER": PER}
    templates.globals |= {"shadow": shadow, "drift": drift, "goodhart": goodhart, "falls_in_words": falls_in_words}
    templates.globals["cases_in_words"] = cases_in_words
    templates.globals |= {"answer_in_words": answer_in_words, "claim_in_words": claim_in_words}
    templates.globals |= {"errors_in_words": _stored_errors_in_words}
    templates.filters |= {"number": terminal.number, "span": terminal.span, "dollars": terminal.dollars}
    templates.filters |= {"amount": amount, "counted": counted, "prose": _prose, "judged_by": judged_by}
    return templates


def _stored_errors_in_words(errors: Mapping[str, Any]) -> str:
    return " ".join(errors_in_words(from_json(JudgeErrors, errors)).values())


def _prose(message: str) -> Markup:
    """
    >>> _prose("Run `evalpipe <x>`.")
    Markup('Run <code>evalpipe &lt;x&gt;</code>.')
    >>> _prose('Read: evalpipe sql "from pairs"')
    Markup('Read: <code>evalpipe sql &#34;from pairs&#34;</code>')
    """
    command = r"`([^`]+)`|(evalpipe sql &#34;.*&#34;$)"
    return Markup(re.sub(command, r"<code>\1\2</code>", str(escape(message))))


def _joined(names: tuple[str, ...]) -> str:
    return "\n".join((_HERE / "static" / name).read_text(encoding="utf-8") for name in names)
