"""Holds each configured check to its kind's signature. No file is read and none of the user's code is run."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from evalpipe.checks.item_values import names_in
from evalpipe.checks.kind import REQUIRED
from evalpipe.checks.kinds import KINDS
from evalpipe.config.base import KeyProblem, refuse_unknown
from evalpipe.config.checks import NEGATION, SHARED_KEYS, Check
from evalpipe.config.loading import fault_at, load_project
from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError, either, suggest

if TYPE_CHECKING:
    from evalpipe.store.workspace import Workspace


def open_valid_workspace(folder: Path) -> "Workspace":
    """Open the project. A fault in a check's options is raised before the store's libraries are loaded."""
    project = load_project(folder)
    options_of(project)
    dimension_options(project)
    from evalpipe.store.workspace import Workspace

    return Workspace(project.root, project.config)


def options_of(project: Project) -> dict[str, dict[str, Any]]:
    """Return every option of each check, by the check's name. One that names a part of the item stays as written."""
    return _validated(project, project.config.named_checks, lambda index, _: ["checks", index])


def dimension_options(project: Project) -> dict[str, dict[str, Any]]:
    """Return the same for each dimension that is a check, by the dimension's name."""
    return _validated(project, project.config.checked, lambda _, name: ["rubric", name, "check"])


def _validated(
    project: Project, checks: Mapping[str, Check], place_of: Callable[[int, str], list[Any]]
) -> dict[str, dict[str, Any]]:
    by_check, faults = {}, []
    for index, (name, check) in enumerate(checks.items()):
        try:
            by_check[name] = options_of_check(check)
        except KeyProblem as problem:
            faults.append(fault_at(project.root, [*place_of(index, name), problem.key], str(problem)))
    if faults:
        raise EvalpipeError("\n".join(faults))
    return by_check


def options_of_check(check: Check) -> dict[str, Any]:
    if check.kind not in KINDS:
        raise KeyProblem(check.kind, _unknown_kind(check))
    kind, written = KINDS[check.kind], dict(check.options)
    refuse_unknown(written, [*kind.options, *SHARED_KEYS])
    if check.value is not None and (kind.options or check.value not in ("true", True)):
        first = next(iter(kind.options), None)
        if first is None:
            raise KeyProblem(check.kind, f"{check.kind} takes no value. Write it alone, or with {either(SHARED_KEYS)}.")
        if first in written:
            raise KeyProblem(first, f"{first} is given twice, here and after {check.kind}. Remove one.")
        written[first] = check.value
    if check.field and not kind.takes_field:
        raise KeyProblem("field", f"{check.kind} is not about the output's text, so it takes no field. Remove it.")
    if kind.needs_one_of and not written.keys() & kind.needs_one_of:
        raise KeyProblem(check.kind, f"{check.kind} needs {either(kind.needs_one_of)}. Add one.")
    options = {name: option.default for name, option in kind.options.items()}
    for name, value in written.items():
        option = kind.options[name]
        try:
            options[name] = value if names_in(value) and not option.loaded else option.validate(value)
        except ValidationError as error:
            problem = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            raise KeyProblem(name, f"{name} of {check.kind}: {problem}.") from None
    for name, value in options.items():
        if value is REQUIRED:
            raise KeyProblem(check.kind, f'{check.kind} needs "{name}". Add it.')
    return options


def _unknown_kind(check: Check) -> str:
    # The nearest name to not-contains must not be its opposite.
    if check.kind.startswith("not"):
        return f'unknown check "{check.kind}". {suggest(check.kind, [NEGATION + name for name in KINDS])}'
    return f'unknown check "{check.kind}". {suggest(check.kind, KINDS)}'
