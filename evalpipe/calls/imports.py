"""The users' own source files that one of them imports, however indirectly. Nothing is run to find them."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path


def with_imports(file: Path, folders: Sequence[Path], package: Path | None = None) -> list[Path]:
    """The file and all that it imports from these folders or from its `package`, in an order fixed by their text."""
    found = dict.fromkeys(
        [file, *(_along(package.parent, file.parent.relative_to(package.parent).parts) if package else ())]
    )
    waiting = list(found)
    while waiting:
        current = waiting.pop()
        for level, parts in _imports(current.read_bytes()):
            own = [package.parent] if package and parts[0] == package.name else []
            for folder in current.parents[level - 1 : level] if level else [*folders, *own]:
                fresh = [one for one in _along(folder, parts) if one not in found]
                found |= dict.fromkeys(fresh)
                waiting += fresh
    return list(found)


def _along(folder: Path, parts: Sequence[str]) -> Iterator[Path]:
    """What importing a dotted name runs: each package on the way, then the module. Its end may be a mere attribute."""
    for part in parts:
        folder /= part
        yield from (file for file in (folder / "__init__.py", folder.parent / f"{part}.py") if file.is_file())
        if not folder.is_dir():
            return


@cache
def _imports(source: bytes) -> list[tuple[int, list[str]]]:
    """Each imported name, after the number of dots before it.

    >>> _imports(b"import a.b; from ..c import d")
    [(0, ['a', 'b']), (2, ['__init__']), (2, ['c', 'd'])]
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError):
        # Importing the module says what is wrong with it.
        return []
    names: list[tuple[int, list[str]]] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [(0, alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = node.module.split(".") if node.module else []
            names += [(node.level, ["__init__"])] if node.level else []
            names += [(node.level, [*base, alias.name]) for alias in node.names]
    return names
