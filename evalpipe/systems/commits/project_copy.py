"""A temporary copy of a commit, which holds one system of that commit and uses the working project's store."""

import os
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from evalpipe.calls.environment import variables_set
from evalpipe.config.loading import load_project
from evalpipe.config.project import CONFIG_FILE, Config
from evalpipe.errors import EvalpipeError, either
from evalpipe.privacy.run.key import KEY_FILE
from evalpipe.store.store import Store
from evalpipe.store.workspace import Workspace
from evalpipe.systems.attempts import is_another_start
from evalpipe.systems.commits.imports import CopiedImports
from evalpipe.systems.commits.repository import Repository
from evalpipe.systems.system import System, resolve_system, stored_system
from evalpipe.tasksets.item import Item


@dataclass(frozen=True)
class Wanted:
    """Which system to open, and for which project."""

    root: Path
    config: Config
    repository: Repository
    folder: Path
    """The project's folder, from the top of the repository."""
    commit: str
    variables: Mapping[str, str]
    name: str
    system_id: str | None
    """The id that the system is known to have had, if it is known."""


@dataclass(frozen=True)
class _Copy(Workspace):
    working: Workspace = field(kw_only=True)

    @cached_property
    def store(self) -> Store:
        return self.working.store

    @property
    def local(self) -> Path:
        return self.working.local


@contextmanager
def opened(wanted: Wanted) -> Iterator[tuple[Workspace, System]]:
    """Give the system, and the workspace to run it in. The process's folder, variables and imports change for it."""
    working = Workspace(wanted.root, wanted.config)
    with TemporaryDirectory(prefix="evalpipe-commit-") as scratch:
        top = Path(scratch).resolve()
        wanted.repository.copy(wanted.commit, top)
        root = top / wanted.folder
        if not (root / CONFIG_FILE).is_file():
            raise EvalpipeError(f"It has no {wanted.folder / CONFIG_FILE}. Name a commit that holds the project.")
        (root / KEY_FILE).unlink(missing_ok=True)
        (root / KEY_FILE).symlink_to(working.root / KEY_FILE)
        # While a tag is gated, the project is itself a copy, whose code must not be imported either.
        its_top = working.root.parents[len(wanted.folder.parts) - 1] if wanted.folder.parts else working.root
        with (
            variables_set(wanted.variables),
            CopiedImports(wanted.repository.root, top, also=its_top).only(),
            chdir(root),
        ):
            then = load_project(root).config
            if wanted.name not in then.systems:
                raise EvalpipeError(
                    f'Its {CONFIG_FILE} has no system "{wanted.name}", and has {either(then.systems, "and")}. '
                    "Name a later commit, or another baseline."
                )
            privacy = working.config.privacy
            as_it_was = _Copy(root, then.model_copy(update={"privacy": privacy}), working=working)
            system = _resolved(as_it_was, wanted, top)
            if privacy.model and os.path.exists(model := working.root / privacy.model):  # noqa: PTH110
                privacy = privacy.model_copy(update={"model": str(model)})
            # All but the system is today's, so its outputs are cleaned by the same rules as the candidate's.
            today = working.config.model_copy(update={"systems": then.systems, "privacy": privacy})
            yield replace(as_it_was, config=today), system


def cases_in(copy: Workspace) -> list[Item]:
    """Read the commit's cases, but for those that were forgotten. Cases that cannot be read held nobody to anything."""
    from evalpipe.tasksets.run import cases

    with suppress(EvalpipeError):
        if written := load_project(copy.root).config.cases:
            return cases.remembered(copy, written)
    return []


def _resolved(copy: Workspace, wanted: Wanted, top: Path) -> System:
    """Lend the copy the machine's settings and packages, and find out whether it needs other files that git lacks.

    Such a file may be built from today's code, so it is lent only where the system's id proves it to be the same.
    """
    source = wanted.repository.root
    untracked = wanted.repository.untracked(ignored=False)
    of_the_machine = [path for path in untracked if _is_of_the_machine(source / path) and _lend(source, top, path)]
    ignored = [path for path in wanted.repository.untracked(ignored=True) if _may_be_read(path)]
    lent = [path for path in ignored if _lend(source, top, path)]
    system = _as_wanted(copy, wanted)
    if wanted.system_id:
        # The tag sensor runs a release with none of these, not even a .env file.
        lent += of_the_machine
    if not lent or wanted.system_id == system.system_id:
        return system
    for path in lent:
        (top / path).unlink()
    if wanted.system_id or _is_still(system, copy):
        return _as_wanted(copy, wanted)
    needed = next((path for path in lent if _lend(source, top, path) and _is_still(system, copy)), lent[-1])
    raise EvalpipeError(
        f"{wanted.name} reads {needed}, which git ignores, so the commit does not say what it held. "
        "Commit it, or name a system that has been run, such as --baseline previous."
    )


def _as_wanted(copy: Workspace, wanted: Wanted) -> System:
    """A release runs with today's packages, and must not cease to be a baseline whenever one of them is upgraded."""
    system = resolve_system(copy, wanted.name)
    rows = copy.store.read("systems", wanted.system_id).to_dicts() if wanted.system_id and system.libraries else []
    if rows and is_another_start(released := stored_system(rows[0]), system):
        return replace(system, system_id=released.system_id, elements=released.elements)
    return system


def _is_still(system: System, copy: Workspace) -> bool:
    with suppress(EvalpipeError):
        return resolve_system(copy, system.name) == system
    return False


def _is_of_the_machine(path: Path) -> bool:
    is_dotenv = path.name == ".env" or path.name.startswith(".env.")
    return is_dotenv or path.name == "node_modules" or (path / "pyvenv.cfg").is_file()


def _may_be_read(path: Path) -> bool:
    return path.name not in ("__pycache__", ".evalpipe") and path.suffix != ".pyc"


def _lend(source: Path, top: Path, path: Path) -> bool:
    link = top / path
    if os.path.lexists(link) or not link.parent.resolve().is_relative_to(top):
        return False
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(source / path)
    return True
