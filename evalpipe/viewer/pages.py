"""Renders the viewer's pages, with the report's own templates, filters and styles. Users' text stays text."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from evalpipe.conversations.transcript import said
from evalpipe.display import html as display
from evalpipe.display import invisible
from evalpipe.labels.note import LONGEST_NOTE
from evalpipe.report.html import page as report_page
from evalpipe.tasksets.item import Item
from evalpipe.viewer.address import MOST_COLUMNS, link
from evalpipe.viewer.plots import Axis, with_room

_HERE = Path(__file__).parent
_REPORT = Path(report_page.__file__).parent
BAR_STYLE = (_HERE / "static/bar.css").read_text(encoding="utf-8")
SCRIPT = (_HERE / "static/viewer.js").read_text(encoding="utf-8")
STYLE = "\n".join(
    file.read_text(encoding="utf-8")
    for file in (_REPORT / "static/page.css", display.STYLESHEET, _HERE / "static/viewer.css")
)


def render(template: str, **variables: Any) -> str:
    return _environment().get_template(f"viewer/{template}.html").render(variables)


def compile_templates() -> None:
    """Do now what the first visitor of each page would wait for."""
    for name in _environment().list_templates():
        (_environment() if name.startswith("viewer/") else report_page.environment()).get_template(name)


def question_of(item: Item) -> str:
    """Return what tells an item from others in a list: its text, or the last thing that the user said."""
    if isinstance(item.input, str):
        return invisible.in_text(item.input)
    turns = [turn for turn in item.input if turn.get("role") == "user"] or item.input
    return invisible.in_text(said(turns[-1])) if turns else ""


@cache
def _environment() -> jinja2.Environment:
    own = jinja2.PrefixLoader({"viewer": jinja2.FileSystemLoader(_HERE / "templates")})
    loaders = [own, jinja2.FileSystemLoader(_REPORT / "templates")]
    templates = report_page.environment().overlay(loader=jinja2.ChoiceLoader(loaders))
    templates.globals = templates.globals | {"link": link, "Axis": Axis, "shown": display, "question_of": question_of}
    templates.globals |= {"BAR_STYLE": BAR_STYLE, "MOST_COLUMNS": MOST_COLUMNS, "LONGEST_NOTE": LONGEST_NOTE}
    templates.globals["with_room"] = with_room
    return templates
