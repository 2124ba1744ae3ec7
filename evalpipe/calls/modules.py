"""The users' own Python code. What runs is what is on disk now, in this project's folder."""

import importlib
import os
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path, PurePosixPath
from types import CodeType
from typing import Any

from evalpipe.calls.environment import given_environment, settings_read
from evalpipe.calls.imports import with_imports
from evalpipe.calls.libraries import libraries_of
from evalpipe.calls.named_files.finding import inputs_of
from evalpipe.calls.secrets import Secrets
from evalpipe.calls.surroundings import editable_spec, found_by, import_path, is_own, places_of
from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.identity import digest, file_digest

_LARGE_BYTES = 1_000_000


def source_file(root: Path, module: str) -> Path | None:
    """Find the file that importing `module` would run, without running anything."""
    top, *inner = module.split(".")
    importlib.invalidate_caches()
    spec = PathFinder.find_spec(top, [str(root), *sys.path])
    # An editable install is known only to a finder of its own.
    spec = spec or found_by(sys.meta_path, top)
    for name in inner:
        spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or []))
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def source_digest(file: Path) -> str:
    """Line endings do not count, since a checkout may change them."""
    return digest(file.read_bytes().replace(b"\r\n", b"\n").decode("latin-1"))


def function_digest(project: Project, function: str, where: str, hashed_apart: Sequence[Path] = ()) -> str:
    """Digest a "module:name", the code behind it, and the files and settings that this code names."""
    sources = function_files(project.root, function, where)
    named = named_digests(project, sources, hashed_apart=hashed_apart, entry=_split(function)[1])
    return digest(_split(function), *map(source_digest, sources), *named)


def scorer_digest(project: Project, function: str, where: str) -> str:
    """Digest a judge, a dimension or a check with its libraries, so that scores of two versions are never paired."""
    code = function_digest(project, function, where)
    libraries = libraries_of(project.root, function_files(project.root, function, where))
    return digest(code, sorted(libraries.items())) if libraries else code


def named_digests(
    project: Project,
    sources: Sequence[Path],
    command: Sequence[str] = (),
    hashed_apart: Sequence[Path] = (),
    entry: str = "",
) -> list[str]:
    """Digest each file that the code names, except those in `hashed_apart`, which an id holds already.

    One more digest follows if the code reads any setting from the environment.
    """
    inputs = inputs_of(project, sources, command, entry)
    settings = settings_read(project.root, inputs.variables, inputs.dotenv_files)
    digests = {file: digest(os.path.relpath(file, project.root), content_digest(file)) for file in inputs.files}
    # A module may have read a file or a setting when it was imported, and must not go on answering from that copy.
    _project_modules.note_named([*digests.items(), ((*sources, entry), digest(list(digests.values()), settings))])
    # Another function may share the module, so each variable and .env file is also noted by itself.
    given = given_environment.variables()
    _project_modules.note_named([(name, given.get(name, "")) for name in inputs.variables])
    _project_modules.note_named([(file, source_digest(file)) for file in inputs.dotenv_files])
    of_files = [value for file, value in digests.items() if not any(map(file.is_relative_to, hashed_apart))]
    return [*of_files, digest(settings)] if settings else of_files


def content_digest(file: Path) -> str:
    status = file.stat()
    if status.st_size < _LARGE_BYTES:
        return source_digest(file)
    return _large_file_digest(file, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=1024)
def _large_file_digest(file: Path, _size: int, _changed_ns: int) -> str:
    return file_digest(file)


def function_files(root: Path, function: str, where: str) -> list[Path]:
    return code_files(root, _source_of(root, function, where), _split(function)[0])


def code_files(root: Path, file: Path, module: str | None) -> list[Path]:
    """Return a script or a module, and all that it imports from its own package or from the users' code."""
    depth = module.count(".") + (file.stem == "__init__") if module else 0
    home = file.parents[depth]
    # Installed libraries differ between machines, even those in a virtual environment inside the project.
    beside = [home] if home != root and home.is_relative_to(root) and not home.name.endswith("-packages") else []
    return list(with_imports(file, [root, *beside], file.parents[depth - 1] if depth else None))


def _split(function: str) -> tuple[str, str]:
    """
    >>> _split("app.drafts:reply") == _split("./app/drafts.py:reply") == ("app.drafts", "reply")
    True
    """
    module, name = function.split(":")
    return ".".join(PurePosixPath(module.removesuffix(".py")).parts), name


def _source_of(root: Path, function: str, where: str) -> Path:
    module, _ = _split(function)
    file = source_file(root, module) if all(module.split(".")) else None
    if file is None:
        raise EvalpipeError(
            f'{where}: there is no module "{module}" in the project\'s folder or among the installed packages. '
            'Write "module:function", with the module as Python would import it from that folder.'
        )
    return file


class _FromSource(SourceFileLoader):
    """Cached bytecode is matched by size and whole seconds, so it can outlive a quick edit."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class _ProjectModules:
    """An import hook that remembers which modules are the users' own, so that they can be dropped."""

    def __init__(self) -> None:
        self._root = Path()
        self._names: set[str] = set()
        self._sources: dict[Path, str] = {}
        self._named: dict[Hashable, str] = {}
        self._named_has_changed = False

    def note_named(self, digests: Sequence[tuple[Hashable, str]]) -> None:
        """Remember the files that code names. Once one has changed, the next run imports the modules anew."""
        self._named_has_changed |= any(self._named.get(key, value) != value for key, value in digests)
        self._named.update(digests)

    def switch_to(self, root: Path) -> None:
        """Unchanged modules stay, since importing one may load a model or open connections."""
        edited = any(not file.is_file() or source_digest(file) != was for file, was in self._sources.items())
        if edited or self._named_has_changed or root != self._root:
            for name in self._names:
                sys.modules.pop(name, None)
            self._root, self._names, self._sources = root, set(), {}
            self._named_has_changed = False
        importlib.invalidate_caches()

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if path is not None and name.partition(".")[0] not in self._names:
            return None
        spec = PathFinder.find_spec(name, path) or (editable_spec(name) if path is None else None)
        if spec is None:
            return None
        if path is None and not any(place.parent == self._root or is_own(place) for place in places_of(spec)):
            return None
        self._names.add(name)
        if isinstance(spec.loader, SourceFileLoader):
            file = Path(spec.loader.path)
            spec.loader = _FromSource(name, str(file))
            self._sources[file] = source_digest(file)
        return spec


_project_modules = _ProjectModules()


@contextmanager
def importing_from(root: Path) -> Iterator[None]:
    """Put the project's folder on the import path, and keep what its code prints off standard output."""
    _project_modules.switch_to(root)
    sys.path.insert(0, str(root))
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _project_modules)
    try:
        with redirect_stdout(sys.stderr), given_environment.while_code_runs(), import_path.while_code_runs():
            yield
    finally:
        sys.meta_path.remove(_project_modules)
        sys.path.remove(str(root))


def load_function(root: Path, function: str, where: str) -> Callable[..., Any]:
    """Import the function that "module:name" names. Call this, and the function, inside `importing_from`."""
    module_name, name = _split(function)
    file = _source_of(root, function, where)
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise EvalpipeError(
            f"{where}: importing {module_name} raised {type(error).__name__}: {Secrets().hide(str(error))}. "
            f"Make that import work from the project's folder, in the Python that runs evalpipe."
        ) from None
    if Path(getattr(module, "__file__", None) or "").resolve() != file.resolve():
        raise EvalpipeError(f'{where}: another module is already called "{module_name}". Rename {file.name}.')
    attribute: object = module
    for part in name.split("."):
        attribute = getattr(attribute, part, None)
    if not callable(attribute):
        functions = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise EvalpipeError(f'{where}: {module_name} has no function "{name}". {suggest(name, functions)}')
    return attribute
