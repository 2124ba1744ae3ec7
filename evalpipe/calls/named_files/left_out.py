"""The files that are no part of any system, judge or check, though its code may name them or their folder."""

import os
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from evalpipe.config.project import CONFIG_FILE, Project
from evalpipe.errors import EvalpipeError

_LITTER_OR_KEY = re.compile(
    r"\.(git|evalpipe|cache|env)|\.env\..*|__pycache__|node_modules|.*\.(log(\.\d+)?|tmp|lock|pid|pyc|key|pem|egg-info)"
    r"|.*(~|-wal|-shm|-journal)|(.*[._-])?(secrets?|credentials?|api[_-]?keys?)(\.(json|ya?ml|toml|ini|txt))?"
    r"|.*\.mirror\.jsonl.*"
)
_REPORT = re.compile(
    rb"\A## (PROMOTE|BLOCK|INCONCLUSIVE|NO VERDICT)\b|<testsuite [^>]*name=\"evalpipe\""
    rb"|<title>(Promote|Block|Inconclusive): |\A\{.*\"system_id\": ?\"[0-9a-f]{16}\"",
    re.DOTALL,
)
_REPORT_SUFFIXES = (".md", ".xml", ".html", ".json")
_REPORT_HEAD_BYTES = 200_000


class LeftOut:
    """What evalpipe reads or writes itself, keys, and what tools leave behind. They change while the code does not."""

    def __init__(self, project: Project) -> None:
        config = project.config
        logs = [*config.logs.path, *(config.logs.join.path if config.logs.join else ())] if config.logs else []
        logs += config.cases.path if config.cases else []
        labels = config.labels.path if config.labels else ["labels/*.csv"]
        self._patterns: list[str] = []
        for written in [CONFIG_FILE, config.store, config.sealed_store, *logs, *labels, *config.shadow.mirrored]:
            # A path with a variable that is not set leads to no file here.
            with suppress(EvalpipeError):
                if written and (path := os.path.normpath(project.path(written))) != str(project.root):
                    self._patterns += [path, path.replace("/**/", "/")]

    def __contains__(self, path: Path) -> bool:
        """Whether this very file or folder is left out. Ask about each folder on the way to a file too."""
        if _LITTER_OR_KEY.fullmatch(path.name) or any(_matches(path, pattern) for pattern in self._patterns):
            return True
        if path.is_dir():
            return (path / "pyvenv.cfg").exists()
        # A shell empties the file that a command's output goes to before the command starts.
        return not (path.is_file() and os.access(path, os.R_OK) and path.stat().st_size) or _is_report(path)


def _matches(path: Path, pattern: str) -> bool:
    return str(path) == pattern or (fnmatchcase(str(path), pattern) and ("**" in pattern or path.match(pattern)))


def _is_report(file: Path) -> bool:
    if file.suffix not in _REPORT_SUFFIXES:
        return False
    with file.open("rb") as content:
        return bool(_REPORT.search(content.read(_REPORT_HEAD_BYTES)))
