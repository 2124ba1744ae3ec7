"""The users' own source files that one of them imports, however indirectly. Nothing is run to find them."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path


def with_imports(file: Path, folders: Sequence[Path], package: Path | None = None) -> list[Path]:
    """Return the file and all that it imports from these folders or its `package`, in an order fixed by their text."""
    files = dict.fromkeys(
        [file, *(_along(package.parent, file.parent.relative_to(package.parent).parts) if package else ())]
    )
    waiting = list(files)
    while waiting:
        current = waiting.pop()
        for level, parts in _imports(current.read_bytes()):
            package_root = [package.parent] if package and parts[0] == package.name else []
            for folder in current.parents[level - 1 : level] if level else [*folders, *package_root]:
                fresh = [imported for imported in _along(folder, parts) if imported not in files]
                files |= dict.fromkeys(fresh)
                waiting += fresh
    return list(files)


def parsed(source: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError):
        # Importing the module says what is wrong with it.
        return None


def _along(folder: Path, parts: Sequence[str]) -> Iterator[Path]:
    """Yield the files that importing a dotted name runs: each package on the way, then the module."""
    for part in parts:
        folder /= part
        yield from (file for file in (folder / "__init__.py", folder.parent / f"{part}.py") if file.is_file())
        if not folder.is_dir():
            return


@cache
def _imports(source: bytes) -> list[tuple[int, list[str]]]:
    """Return each imported name, after the number of dots before it.

    >>> _imports(b"import a.b; from ..c import d")
    [(0, ['a', 'b']), (2, ['__init__']), (2, ['c', 'd'])]
    """
    tree = parsed(source)
    names: list[tuple[int, list[str]]] = []
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            names += [(0, alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = node.module.split(".") if node.module else []
            names += [(node.level, ["__init__"])] if node.level else []
            names += [(node.level, [*base, alias.name]) for alias in node.names]
    return names
