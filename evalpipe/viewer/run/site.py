"""Answers each address with a page. The project is opened afresh for each, and its sealed store never is."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from yarl import URL

from evalpipe.checks.options import open_valid_workspace
from evalpipe.errors import DamagedFile, EvalpipeError
from evalpipe.gate.run.stored_decisions import from_rows
from evalpipe.labels.note import Mark
from evalpipe.labels.run import notes
from evalpipe.report.html import page as report_page
from evalpipe.report.run import report
from evalpipe.shadow.run import samples
from evalpipe.store.store import listed_once
from evalpipe.viewer import pages
from evalpipe.viewer.address import Address, NotFound
from evalpipe.viewer.run import choice, history, item
from evalpipe.viewer.run.item_table import ItemTable
from evalpipe.viewer.run.reading import Reading

_MARKS: dict[str, Mark] = {"good": "good", "bad": "bad"}


@dataclass(frozen=True)
class Reply:
    html: str = ""
    status: int = 200
    location: str | None = None
    is_report: bool = False
    """A report states its own content security policy."""


@dataclass(frozen=True)
class Site:
    folder: Path
    judge_name: str | None = None
    rater: str = "reader"

    def answer(self, url: URL, form: Mapping[str, str] | None = None) -> Reply:
        """Return the page at that address, or with a `form` do what it asks. A fault is a page too."""
        try:
            reading, address = Reading(open_valid_workspace(self.folder), self.judge_name), Address.of(url)
            if form is not None:
                return self._act(reading, address, url.name, form)
            with listed_once():
                return _view(reading, address, tuple(filter(None, url.parts[1:])))
        except NotFound as error:
            return message(404, "There is nothing at this address", str(error))
        except (EvalpipeError, DamagedFile) as error:
            return message(409, "The project cannot be read", f"{error} Then reload this page.")
        except OSError as error:
            return message(500, "The store cannot be used", f"{error.strerror}. Put that right, and reload this page.")

    def _act(self, reading: Reading, address: Address, item_id: str, form: Mapping[str, str]) -> Reply:
        note, system_id = form.get("note", ""), form.get("system_id")
        try:
            if system_id is None:
                item_id = item.pin(reading, item_id, note, form.get("reference", ""))
            else:
                mark = _MARKS.get(form.get("mark", ""))
                notes.add(reading.workspace, item_id, system_id, note, rater=self.rater, mark=mark)
        except (EvalpipeError, OSError) as error:
            # The form comes back as it was filled in, so that nothing has to be typed again.
            view = item.view(reading, address, item_id)
            return Reply(_page("item", reading, address, view=view, refused=str(error), form=form), 409)
        back = address.link(f"/items/{item_id}", saved="pin" if system_id is None else "note", page=address.page)
        return Reply(status=303, location=back + (f"#from-{system_id}" if system_id else ""))


def message(status: int, title: str, text: str) -> Reply:
    return Reply(pages.render("message", title=title, text=text), status)


def _view(reading: Reading, address: Address, path: tuple[str, ...]) -> Reply:
    match path:
        case ("verdicts", decision_id):
            return Reply(_report(reading, decision_id), is_report=True)
        case () | ("verdicts" | "items" | "choose",) | ("items", _) if not reading.attempts:
            return Reply(_page("empty", reading, address))
        case ():
            return Reply(_page("history", reading, address, view=history.attempts(reading, address)))
        case ("verdicts",):
            return Reply(_page("verdicts", reading, address, page=history.verdicts(reading, address), why=history.why))
        case ("items",):
            return Reply(_page("items", reading, address, table=ItemTable(reading, address)))
        case ("items", item_id):
            view = item.view(reading, address, item_id)
            return Reply(_page("item", reading, address, view=view, refused=None, form={}))
        case ("choose",):
            return Reply(_page("choice", reading, address, view=choice.options(reading, address)))
    raise NotFound("The viewer has no such page.")


def _page(template: str, reading: Reading, address: Address, **variables: Any) -> str:
    return pages.render(template, reading=reading, address=address, **variables)


def _report(reading: Reading, decision_id: str) -> str:
    workspace = reading.workspace
    verdict = next((verdict for verdict in reading.verdicts if verdict.decision_id == decision_id), None)
    if verdict is None:
        raise NotFound("No verdict has this id.")
    is_it = pl.col("decision_id") == decision_id
    if verdict.in_shadow:
        [stored, *_] = samples.decisions(workspace, verdict.candidate_id, where=is_it)
    else:
        [stored, *_] = from_rows(workspace.store.read("decisions", where=is_it))
    page = report_page.render(report.gather(workspace, stored))
    bar = pages.render("report_bar", reading=reading, result=stored.result, in_shadow=verdict.in_shadow)
    return page.replace("<body>", f"<body>{bar}", 1)
