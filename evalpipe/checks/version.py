"""Works out the version of the checks. Stored results are reused only under the same version."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from evalpipe.calls.modules import source_digest
from evalpipe.checks.kinds import KINDS
from evalpipe.checks.options import options_of
from evalpipe.config.project import CONFIG_FILE, Project
from evalpipe.identity import digest

_LIBRARIES = ("evalpipe", "duckdb", "jsonschema-rs", "orjson", "py3langid", "rapidfuzz", "regex")


def checks_version(project: Project) -> str:
    """Return a digest of all that can change a result. `max_rate` and `warn` change only what is made of results."""
    options, checks = options_of(project), {}
    for name, check in project.config.named_checks.items():
        behind = [
            option.loaded.contents(project, options[name][key], f"{CONFIG_FILE}, check {name}")
            for key, option in KINDS[check.kind].options.items()
            if option.loaded and option.loaded.contents
        ]
        # As text, because a schema may hold an integer of any size.
        checks[name] = ascii([check.kind, check.negated, check.field, check.when, options[name], behind])
    return digest(checks, project.config.privacy.model_dump(), _code_digest())


@cache
def _code_digest() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return digest([source_digest(file) for file in files], [version(library) for library in _LIBRARIES])
