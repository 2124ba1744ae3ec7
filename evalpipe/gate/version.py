"""Derives the version of the gate's rule from the code, so that nobody can forget to raise it."""

from functools import cache
from pathlib import Path

from evalpipe.identity import digest

_PACKAGE = Path(__file__).parents[1]
_NO_PART_IN_A_VERDICT = {"api", "cli", "report", "templates"}


@cache
def rule_version() -> str:
    """Digest the source that could change a verdict. A stored verdict is given again only under the same digest."""
    folders = [folder for folder in _PACKAGE.iterdir() if folder.name not in _NO_PART_IN_A_VERDICT]
    files = sorted(file for folder in folders for file in folder.rglob("*.py"))
    return digest([file.read_text(encoding="utf-8") for file in files])
