"""An output option replaces only an earlier output of its own kind, so a slip of the hand costs no file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from evalpipe.errors import EvalpipeError

_OPENING_BYTES = 2048


@dataclass(frozen=True)
class OutputKind:
    name: str
    opening: bytes
    """A pattern for the start of every such file."""

    def require_replaceable(self, path: Path) -> None:
        """Raise if writing there would lose anything else. An empty file, a pipe or a device has nothing to lose."""
        if not path.is_file():
            return
        with path.open("rb") as file:
            opening = file.read(_OPENING_BYTES)
        if opening and not re.match(self.opening, opening):
            raise EvalpipeError(
                f"{path} exists and is not {self.name} from evalpipe, so it was left as it is. "
                "Name another file, or delete that one first."
            )


def require_distinct(paths: Mapping[str, Path | None]) -> None:
    """Raise if two options name one file. A device such as /dev/null can take several outputs."""
    for (first, path), (second, other) in combinations(paths.items(), 2):
        if path and path == other and not (path.is_char_device() or path.is_fifo()):
            raise EvalpipeError(f"{first} and {second} both name {path}. Give each a file of its own.")


HTML_REPORT = OutputKind(
    "an HTML report",
    rb'\s*<!doctype html>\s*<html lang="en">\s*<head>\s*<meta charset="utf-8">\s*'
    rb"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline';",
)
JUNIT = OutputKind("a JUnit file", rb'<\?xml [^>]*>\s*<testsuites [^>]*>\s*<testsuite [^>]*name="evalpipe"')
MARKDOWN = OutputKind("a Markdown verdict", rb"## (NO VERDICT\s|(PROMOTE|BLOCK|INCONCLUSIVE)[^:\n]*: .+ against )")
