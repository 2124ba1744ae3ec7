"""Opens the project as a tag has it: the tag's prompts, code and configuration, over the working project's data."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from evalpipe.calls.environment import variables_set
from evalpipe.calls.modules import found_by
from evalpipe.checks.options import open_valid_workspace
from evalpipe.config.project import CONFIG_FILE
from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError
from evalpipe.labels.run import label_files
from evalpipe.privacy.run.key import KEY_FILE
from evalpipe.releases.repository import Tag
from evalpipe.releases.run.release_tags import repository_of
from evalpipe.store.store import sealed_address
from evalpipe.store.workspace import Workspace


@contextmanager
def project_at(working: Workspace, tag: Tag) -> Iterator[Workspace]:
    """Open the tag's project. The process's folder, variables and imports change too, so give it its own process."""
    repository = repository_of(working)
    label_files.run(working)
    with tempfile.TemporaryDirectory(prefix="evalpipe-tag-") as scratch:
        copy = Path(scratch).resolve()
        repository.copy(tag.commit, copy)
        root = copy / working.root.relative_to(repository.root)
        if not (root / CONFIG_FILE).is_file():
            raise EvalpipeError(f"The tag {tag.name} has no {CONFIG_FILE}. Commit the project, and tag that commit.")
        with (
            variables_set({"GIT_SHA": tag.commit, "GIT_TAG": tag.name}),
            _Imports(repository.root, copy).only(),
            chdir(root),
        ):
            yield _over_the_data_of(working, open_valid_workspace(root))


def _over_the_data_of(working: Workspace, tagged: Workspace) -> Workspace:
    for shared in (working.local, working.root / KEY_FILE):
        (tagged.root / shared.name).unlink(missing_ok=True)
        (tagged.root / shared.name).symlink_to(shared)
    current = working.config
    joined = current.logs.join if current.logs else None
    join = joined and joined.model_copy(update={"path": _paths(working, joined)})
    patterns = tagged.config.privacy.patterns | current.privacy.patterns
    model = current.privacy.model or tagged.config.privacy.model
    settings = {
        "store": working.address(current.store),
        "sealed_store": working.address(sealed_address(working)),
        "logs": current.logs and current.logs.model_copy(update={"path": _paths(working, current.logs), "join": join}),
        # A rule that was added after the tag protects the tag's calls too.
        "privacy": current.privacy.model_copy(update={"patterns": patterns, "model": model}),
        "task_set": current.task_set,
        "services": current.services,
        # The working project's files have just been read into the store. Older copies must not replace them there.
        "labels": label_files.table_of(working).model_copy(update={"path": []}),
        "release": tagged.config.release or current.release,
    }
    return Workspace(tagged.root, tagged.config.model_copy(update=settings))


def _paths(working: Workspace, table: Table) -> list[str]:
    return [working.address(path) for path in table.path]


@dataclass(frozen=True)
class _Imports:
    """An editable install points into the working tree, and would pass that code off as the tag's."""

    working: Path
    copy: Path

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
        """Find the tag's copy of a module whose install brings its own finder in place of a folder on the path."""
        if path is not None:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = found_by([finder], name)
            places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
            if moved := [there.parent for place in places if place and (there := self._in_copy(place))]:
                if in_tag := PathFinder.find_spec(name, [str(folder) for folder in moved]):
                    return in_tag
                raise EvalpipeError(f"The module {name} is in the working tree and not in the tag. Commit it.")
        return None

    def _in_copy(self, written: str) -> Path | None:
        place = Path(written).resolve()
        installed = any(place.is_relative_to(Path(prefix).resolve()) for prefix in self._pythons)
        inside = place.is_relative_to(self.working) and not installed
        return self.copy / place.relative_to(self.working) if inside else None

    @property
    def _pythons(self) -> list[str]:
        """The Python installations that lie in the repository, as a virtual environment often does."""
        return [
            prefix for prefix in (sys.prefix, sys.base_prefix) if Path(prefix).resolve().is_relative_to(self.working)
        ]
