"""Recognises a file of cases, and writes a starting evalpipe.yaml for it. No file is ever overwritten."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evalpipe.config.project import CONFIG_FILE, Config
from evalpipe.config.tables import CASE_FIELDS, Cases
from evalpipe.errors import EvalpipeError
from evalpipe.store.disk import publish
from evalpipe.store.engine import identifier
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.run import case_files
from evalpipe.templates.starter import USUAL_MODEL, starter_for_cases
from evalpipe.traffic.fields import fold
from evalpipe.traffic.files import matching_files
from evalpipe.traffic.proposal import CALLED
from evalpipe.traffic.tables import columns_of

_ANSWERS = "answer|answers|output|response|label|target"
_MOST_BYTES = 2 << 20


@dataclass(frozen=True)
class InitialisedCases:
    config: str
    cases: int
    fields: dict[str, str]
    rubric: list[str]
    system: str
    system_given: bool
    attributes: list[str]
    """The other columns, which reach the system."""


def fields_in(folder: Path, paths: Sequence[str], *, surely: bool = False) -> dict[str, str] | None:
    """Return the column of each field if this is a file of cases, and None if it may be logs.

    Its name or format may tell. Otherwise it is small, holds references or checks, and has no outputs and no times.
    """
    workspace = Workspace(folder.resolve(), Config())
    files = matching_files(workspace, paths) if len(paths) == 1 and not workspace.url(paths[0]) else []
    if len(files) != 1 or not workspace.path(paths[0]).is_file():
        return None
    surely = surely or files[0].suffix.lower() in case_files.YAML
    is_named = surely or bool(re.search(r"(?<![a-z])(test)?cases?(?![a-z])|golden", files[0].stem.lower()))
    if not is_named and files[0].stat().st_size > _MOST_BYTES:
        return None
    columns: dict[str, str] = {}
    with suppress(*(() if surely else (EvalpipeError,))), case_files.as_table(workspace, files[0]) as table:
        columns = {fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)): name for name in columns_of(workspace, table)}

    def called(names: str) -> str | None:
        return next((columns[name] for name in names.split("|") if name in columns), None)

    reference = called(CALLED["reference"])
    if not surely and (called(CALLED["timestamp"]) or (called(CALLED["output"]) and (reference or not is_named))):
        return None
    fields = {
        "id": called("id|case_id|test_id"),
        "input": called(f"{CALLED['input']}|text|questions"),
        "context": called(CALLED["context"]),
        "reference": reference or (called(_ANSWERS) if is_named else None),
        "checks": called("checks"),
        "note": called("note|notes|remark|remarks"),
    }
    if surely and not fields["input"]:
        raise EvalpipeError(f"No column of {paths[0]} looks like the input. Call that column input, or question.")
    found = {name: column for name, column in fields.items() if column}
    return found if "input" in found and (is_named or found.keys() & {"reference", "checks"}) else None


def run(
    folder: Path, path: str, columns: dict[str, str], python: str | None, model: str | None, api_base: str | None
) -> InitialisedCases:
    workspace, target = Workspace(folder.resolve(), Config()), folder / CONFIG_FILE
    if python and model:
        raise EvalpipeError("The system is a function or a model. Leave out either --python or --model.")
    if python and not re.fullmatch(r"[\w.]+:[\w.]+", python):
        raise EvalpipeError(f'--python is "{python}". Give a module and a function in it, as in app:answer.')
    if api_base and not model:
        raise EvalpipeError("An endpoint was given without a model. Name the model that it serves with --model.")
    fields = {name: _sql(column) for name, column in columns.items() if fold(column) != name}
    rows = case_files.rows_of(workspace, Cases(path=[path], fields=fields), matching_files(workspace, [path])[0])
    rubric = {}
    if any(has_reference := [bool(cells["reference"]) for _, _, cells in rows]):
        rubric["correct"] = "{check: equals}" if all(has_reference) else "{check: equals, when: reference is not null}"
    if any(cells["checks"] for _, _, cells in rows):
        rubric["own"] = "{check: case_checks}"
    system = {"python": python} if python else {"model": model or USUAL_MODEL, "api_base": api_base}
    text = starter_for_cases(path, fields, rubric, {key: value for key, value in system.items() if value})
    if not publish(target, lambda draft: draft.write_text(text, encoding="utf-8")):
        raise EvalpipeError(f"{target} exists already, and is left as it is. Edit it, or start in another folder.")
    attributes = list(dict.fromkeys(name for *_, cells in rows for name in cells if name not in CASE_FIELDS))
    return InitialisedCases(
        str(target), len(rows), columns, list(rubric), python or model or USUAL_MODEL, bool(python or model), attributes
    )


def _sql(column: str) -> str:
    return column if re.fullmatch(r"[A-Za-z_]\w*", column) else identifier(column)
