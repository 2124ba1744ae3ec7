"""Where the users' code and files lie beyond the project's folder, as when `evals/` is one folder of an application."""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

OUR_PACKAGE = Path(__file__).parents[1]
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_JOINING = {"Path", "PurePath", "str", "fspath", "join", "joinpath"}
_NORMALISING = {"resolve", "absolute", "abspath", "realpath", "normpath", "as_posix"}


def enclosing_folders(root: Path) -> list[Path]:
    """Return the folders above the project's, up to the top of its git repository. There are none outside one."""
    folders = [root, *root.parents]
    top = next((place for place, folder in enumerate(folders) if os.path.lexists(folder / ".git")), 0)
    return folders[1 : top + 1]


def folders_reached(file: Path, tree: ast.Module) -> list[Path]:
    """Return the paths that the source works out from `__file__`, as with `Path(__file__).parent.parent / "src"`."""
    values: dict[str, str] = {"__file__": str(file)}

    def value_of(node: ast.AST) -> str | None:
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Name(id=name):
                return values.get(name)
            case ast.Attribute(attr="pardir"):
                return ".."
            case ast.Attribute(value=inner, attr="parent"):
                return joined(inner, ast.Constant(".."))
            case ast.Subscript(value=ast.Attribute(value=inner, attr="parents"), slice=ast.Constant(value=int(up))):
                return joined(inner, ast.Constant("../" * min(up + 1, len(file.parts))))
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                return joined(left, right)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return (start := value_of(left)) and (end := value_of(right)) and start + end
            case ast.Call(func=ast.Name(id="dirname") | ast.Attribute(attr="dirname"), args=[inner]):
                return joined(inner, ast.Constant(".."))
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in _JOINING | _NORMALISING:
                owner = getattr(node.func, "value", None)
                return joined(*([owner] if owner and value_of(owner) else []), *node.args)
        return None

    def joined(*nodes: ast.AST) -> str | None:
        parts = [part for node in nodes if (part := value_of(node))]
        return os.path.normpath(Path(*parts)) if parts and len(parts) == len(nodes) else None

    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                if node.value and (value := value_of(node.value)):
                    values[name] = value
    computed = (value_of(node) for node in ast.walk(tree) if isinstance(node, ast.Call | ast.BinOp | ast.Attribute))
    by_index = (value_of(node) for node in ast.walk(tree) if isinstance(node, ast.Subscript))
    paths = {Path(value) for value in (*computed, *by_index) if value}
    return sorted(path for path in paths if path.is_absolute() and path != path.parent)


def is_own(place: Path) -> bool:
    """Whether a module or a package is the users' own, and not Python's, an installed library's or evalpipe's."""
    is_library = any(part.endswith("-packages") for part in place.parts) or _holds_libraries(place.parent)
    return not (is_library or place.is_relative_to(_STANDARD_LIBRARY) or place.is_relative_to(OUR_PACKAGE))


@cache
def _holds_libraries(folder: Path) -> bool:
    """`pip install --target` puts them in a folder of any name."""
    return any(folder.glob("*.dist-info"))


def found_by(finders: Iterable[Any], module: str) -> ModuleSpec | None:
    """Some libraries install a finder of the old kind, which has no `find_spec`."""
    specs = (finder.find_spec(module, None) for finder in finders if hasattr(finder, "find_spec"))
    return next(filter(None, specs), None)


def editable_spec(module: str) -> ModuleSpec | None:
    """An editable install may be known only to a finder of its own."""
    return found_by(sys.meta_path[sys.meta_path.index(PathFinder) + 1 :], module)


def places_of(spec: ModuleSpec) -> list[Path]:
    """Return a package's folders, or a module's file."""
    places = spec.submodule_search_locations or ([spec.origin] if spec.origin and spec.has_location else [])
    return [Path(os.path.abspath(place)) for place in places]  # noqa: PTH100 (links stay as they are)


class _ImportPath:
    """The import path without what the users' code has added, so that an id is the same before a run and after it."""

    def __init__(self) -> None:
        self._added: set[str] = set()
        self._before_runs: list[list[str]] = []

    @contextmanager
    def while_code_runs(self) -> Iterator[None]:
        self._before_runs.append(before := list(sys.path))
        try:
            yield
        finally:
            self._added.update(set(sys.path).difference(before))
            self._before_runs.remove(before)

    def own_folders(self, module: str) -> list[Path]:
        """Return the folders from which PYTHONPATH or an editable install gives a top-level module of the users'."""
        if module in sys.stdlib_module_names:
            return []
        entries = [entry for entry in next(iter(self._before_runs), sys.path) if entry not in self._added]
        spec = PathFinder.find_spec(module, entries) or editable_spec(module)
        return [place.parent for place in places_of(spec) if is_own(place)] if spec else []


import_path = _ImportPath()
