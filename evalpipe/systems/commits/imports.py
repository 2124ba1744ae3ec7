"""Makes a process import the repository's code from a commit's copy, and never from the working tree."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from evalpipe.calls.environment import variables_set
from evalpipe.calls.surroundings import found_by
from evalpipe.errors import EvalpipeError


@dataclass(frozen=True)
class CopiedImports:
    """An editable install points into the working tree, and would pass that code off as the commit's."""

    working: Path
    copy: Path
    also: Path | None = None
    """Another copy of the repository, whose code is not the commit's either."""

    @contextmanager
    def only(self) -> Iterator[None]:
        before = list(sys.path)
        sys.path[:] = [str(self._in_copy(entry) or entry) for entry in before]
        sys.meta_path.insert(sys.meta_path.index(PathFinder) + 1, self)
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        # For a `command` that is a Python program.
        moved = [str(place) for entry in [*before, *inherited] if entry and (place := self._in_copy(entry))]
        kept = [entry for entry in inherited if entry and not self._in_copy(entry)]
        try:
            with variables_set({"PYTHONPATH": os.pathsep.join([*moved, *kept])}):
                yield
        finally:
            sys.meta_path.remove(self)
            sys.path[:] = before

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        """Find the commit's copy of a module whose install brings its own finder in place of a folder on the path."""
        if path is not None:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = found_by([finder], name)
            places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
            if moved := [there.parent for place in places if place and (there := self._in_copy(place))]:
                if in_commit := PathFinder.find_spec(name, [str(folder) for folder in moved]):
                    return in_commit
                raise EvalpipeError(f"The module {name} is in the working tree and not in the commit. Commit it.")
        return None

    def _in_copy(self, written: str) -> Path | None:
        place = Path(written).resolve()
        installed = any(place.is_relative_to(Path(prefix).resolve()) for prefix in self._pythons)
        tops = [top for top in (self.also, self.working) if top and place.is_relative_to(top) and not installed]
        return self.copy / place.relative_to(tops[0]) if tops else None

    @property
    def _pythons(self) -> list[str]:
        """The Python installations that lie in the repository, as a virtual environment often does."""
        return [
            prefix for prefix in (sys.prefix, sys.base_prefix) if Path(prefix).resolve().is_relative_to(self.working)
        ]
