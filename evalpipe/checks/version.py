"""Works out the version of the checks. Stored results are reused only under the same version."""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from evalpipe.calls.modules import source_digest
from evalpipe.checks.kinds import KINDS
from evalpipe.checks.options import dimension_options, options_of
from evalpipe.config.checks import Check
from evalpipe.config.project import CONFIG_FILE, Project
from evalpipe.identity import digest

_LIBRARIES = ("evalpipe", "duckdb", "jsonschema-rs", "orjson", "py3langid", "rapidfuzz", "regex")


def checks_version(project: Project) -> str:
    """Return a digest of all that can change a result. `max_rate` and `warn` change only what is made of results."""
    options = options_of(project)
    checks = {
        name: _definition(project, check, options[name], f"check {name}")
        for name, check in project.config.named_checks.items()
    }
    return digest(checks, project.config.privacy.model_dump(), _code_digest())


def dimension_definitions(project: Project) -> dict[str, str]:
    """Return for each dimension that is a check a digest of its options, and of the files that they name."""
    options = dimension_options(project)
    return {
        name: digest(_definition(project, check, options[name], f"rubric.{name}"))
        for name, check in project.config.checked.items()
    }


def dimension_versions(project: Project) -> dict[str, str]:
    """Return for each dimension that is a check a digest of all that can change its result on an output."""
    return {
        name: digest(definition, project.config.privacy.model_dump(), _code_digest())
        for name, definition in dimension_definitions(project).items()
    }


def _definition(project: Project, check: Check, options: dict[str, Any], where: str) -> str:
    behind = [
        option.loaded.contents(project, options[key], f"{CONFIG_FILE}, {where}")
        for key, option in KINDS[check.kind].options.items()
        if option.loaded and option.loaded.contents
    ]
    # As text, because a schema may hold an integer of any size.
    return ascii([check.kind, check.negated, check.field, check.when, options, behind])


@cache
def _code_digest() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return digest([source_digest(file) for file in files], [version(library) for library in _LIBRARIES])
