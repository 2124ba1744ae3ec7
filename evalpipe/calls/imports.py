"""The users' own source files that one of them imports, however indirectly. Nothing is run to find them."""

import ast
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from evalpipe.calls.surroundings import folders_reached, import_path


def with_imports(file: Path, folders: Sequence[Path], package: Path | None = None) -> list[Path]:
    """Return the file and all of the users' code that it imports, in an order fixed by their text.

    That code is in these folders, in its `package`, in a folder that it puts on `sys.path`, or in an editable install.
    """
    files = dict.fromkeys(
        [file, *(_along(package.parent, file.parent.relative_to(package.parent).parts) if package else ())]
    )
    waiting, added = list(files), list[Path]()
    while waiting:
        current = waiting.pop()
        if new := [folder for folder in import_folders(current) if folder not in added]:
            added += new
            waiting = list(files)
        for level, parts in _imports(current.read_bytes()):
            package_root = [package.parent] if package and parts[0] == package.name else []
            starts = current.parents[level - 1 : level] if level else [*folders, *package_root, *added]
            found = [imported for folder in starts for imported in _along(folder, parts)]
            if not (found or level):
                found = [imported for folder in import_path.own_folders(parts[0]) for imported in _along(folder, parts)]
            fresh = dict.fromkeys(imported for imported in found if imported not in files)
            files |= fresh
            waiting += fresh
    return list(files)


def imported_from_elsewhere(root: Path, files: Sequence[Path]) -> list[list[str]]:
    """Return the dotted names that the files import from neither the project, Python itself nor evalpipe."""
    names = [parts for file in files for level, parts in _imports(file.read_bytes()) if not level]
    tops = {parts[0] for parts in names} - sys.stdlib_module_names - {"evalpipe"}
    foreign = {top for top in tops if not any(_along(root, [top]))}
    return [parts for parts in names if parts[0] in foreign]


def import_folders(file: Path) -> list[Path]:
    """Return the folders that a source file may put on the import path."""
    source = file.read_bytes()
    if not re.search(rb"sys\.path|addsitedir|from sys import", source):
        return []
    written = re.findall(rb"""path\.(?:insert|append)\([^"'\n]*["'](\.\.[\w./-]*)["']""", source)
    relative = (Path(os.path.normpath(file.parent / name.decode())) for name in written)
    return [folder for folder in (*_reached(file, source), *relative) if os.path.isdir(folder)]  # noqa: PTH112


def folders_above(file: Path) -> list[Path]:
    """Return the folders that a source file climbs to from its own."""
    return [folder for folder in _reached(file, file.read_bytes()) if folder in file.parents]


@cache
def _reached(file: Path, source: bytes) -> list[Path]:
    return folders_reached(file, tree) if b"__file__" in source and (tree := parsed(source)) else []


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
