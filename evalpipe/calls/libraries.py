"""What the users' code runs on: the installed packages that it imports, and the endpoints that those may call."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

from evalpipe.calls.environment import given_environment
from evalpipe.calls.imports import imported_from_elsewhere
from evalpipe.calls.settings import settings_among
from evalpipe.identity import digest

_ENDPOINTS = "(endpoints)"
_ENDPOINT_VARIABLE = re.compile(
    r"\w+_(BASE_URL|API_BASE)|(AZURE_OPENAI|AZURE_INFERENCE|HF_INFERENCE)_ENDPOINT|OLLAMA_HOST|CO_API_URL"
    r"|AWS_ENDPOINT_URL_(BEDROCK|SAGEMAKER)\w*"
)


def libraries_of(root: Path, sources: Sequence[Path], program: str | None = None) -> dict[str, str]:
    """Return the version of each package that the sources import, and a digest of the endpoints that are set.

    A library reads a variable such as OPENAI_BASE_URL by itself, so no source names it. `program` is a command's.
    """
    modules = imported_from_elsewhere(root, [file for file in sources if file.suffix == ".py"])
    paths = {path for parts in modules for path in accumulate(parts, "{}/{}".format)}
    files = frozenset(f"{path}{ending}" for path in paths for ending in (".py", "/__init__.py"))
    versions: dict[str, str] = {}
    for folder in filter(os.path.isdir, _import_path(root, program)) if files else ():
        versions = _packages_with(files, folder, Path(folder).stat().st_mtime_ns) | versions
    if not (versions or program):
        return {}
    endpoints = {name: url for name, url in given_environment.variables().items() if _ENDPOINT_VARIABLE.fullmatch(name)}
    return versions | {_ENDPOINTS: digest(sorted(settings_among(endpoints, root).items()))}


def _import_path(root: Path, program: str | None) -> list[str]:
    """A command's program may be of another virtual environment than evalpipe's."""
    executable = program and shutil.which(root / program if os.sep in program else program)
    home = Path(executable).parent.parent if executable else None
    is_another = home is not None and home != Path(sys.prefix) and (home / "pyvenv.cfg").is_file()
    return [str(folder) for folder in home.glob("lib/*/site-packages")] if home and is_another else sys.path


@lru_cache(maxsize=256)
def _packages_with(files: frozenset[str], folder: str, _changed_ns: int) -> dict[str, str]:
    """A version's local part, as in 2.4.1+cpu, tells the machine and not the release."""
    from importlib.metadata import distributions

    return {
        package.name.lower(): package.version.partition("+")[0]
        for package in distributions(path=[folder])
        if not files.isdisjoint(line.partition(",")[0] for line in (package.read_text("RECORD") or "").splitlines())
    }
