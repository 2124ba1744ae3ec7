"""Derives the version of the gate's rule from the code, so that nobody can forget to raise it."""

import hashlib
import os
from functools import cache
from pathlib import Path

from evalpipe.identity import digest

_PACKAGE = str(Path(__file__).parents[1])
_NO_PART_IN_A_VERDICT = {"api", "cli", "report", "templates"}


@cache
def rule_version() -> str:
    """Digest the source that could change a verdict. A stored verdict is given again only under the same digest."""
    sources = []
    for folder, subfolders, files in os.walk(_PACKAGE):
        skipped = {"__pycache__", *(_NO_PART_IN_A_VERDICT if folder == _PACKAGE else ())}
        subfolders[:] = sorted(set(subfolders) - skipped)
        sources += [Path(folder, file).read_bytes() for file in sorted(files) if file.endswith(".py")]
    return digest(hashlib.sha256(b"\0".join(sources).replace(b"\r\n", b"\n")).hexdigest())
