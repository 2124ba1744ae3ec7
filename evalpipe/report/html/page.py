"""The page, put together. Users' text stays text in it, and its own policy forbids any other script and any request."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import orjson
from markupsafe import Markup, escape

from evalpipe.report import drift, goodhart, online, predictions, shadow, terminal
from evalpipe.report.answer import answer_in_words, claim_in_words
from evalpipe.report.falls import cases_in_words, falls_in_words
from evalpipe.report.html import changes, figures, findings, history
from evalpipe.report.judge_errors import errors_in_words
from evalpipe.report.judges import judged_by
from evalpipe.results import from_json
from evalpipe.shadow.result import ShadowResult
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


def render(report: Mapping[str, Any]) -> str:
    """`report` is what `report.run.report.gather` gives."""
    templates = environment()
    bodies = {name: templates.get_template(f"sections/{name}.html").render(report).strip() for name in SECTIONS}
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
        style=Markup(_joined(_STYLES)),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # With no "<" in it, no text can end the element or open a comment.
        data=Markup(orjson.dumps(for_script).replace(b"<", rb"\u003c").decode()),
    )


def render_shadow(answer: ShadowResult, looks: Sequence[ShadowResult]) -> str:
    """A page with no script. `looks` ends with `answer`."""
    page = environment().get_template("shadow_page.html")
    return page.render(answer=answer, shadow_looks=looks, style=Markup(_joined(_STYLES)))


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
    templates.globals |= {"online": online, "predictions": predictions, "PER": PER}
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
    """
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def _joined(names: tuple[str, ...]) -> str:
    return "\n".join((_HERE / "static" / name).read_text(encoding="utf-8") for name in names)
