"""From the names in code to the project's files, and on to the files that those name in turn."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import filter as matching
from functools import cache, lru_cache, reduce
from operator import or_
from pathlib import Path

from evalpipe.calls.imports import folders_above, import_folders, with_imports
from evalpipe.calls.named_files.in_python import names_in_python
from evalpipe.calls.named_files.in_text import names_in_binary, names_in_command, names_in_text
from evalpipe.calls.named_files.left_out import LeftOut
from evalpipe.calls.named_files.names import Names
from evalpipe.calls.surroundings import OUR_PACKAGE, enclosing_folders
from evalpipe.config.project import Project

_LONGEST_NAME = 255
_LARGEST_TEXT_BYTES = 1_000_000
_DOTENV = re.compile(r"\.env(\..*)?")


@dataclass(frozen=True)
class CodeInputs:
    """What code may read, besides its item."""

    files: Sequence[Path] = ()
    dotenv_files: Sequence[Path] = ()
    """These hold credentials too, so they count by their settings and not by their bytes."""
    variables: frozenset[str] = frozenset()


def inputs_of(project: Project, sources: Sequence[Path], command: Sequence[str] = (), entry: str = "") -> CodeInputs:
    """The files, other than `sources`, that these sources or this command name and do not write.

    Code that reads a file by a computed name, and names none that this could be, may read any of the project's.
    """
    sources = [file for file in sources if _is_the_users(file, project.root)]
    if not sources and not command:
        return CodeInputs()
    tree, followed = _Tree(project), set(sources)
    while True:
        as_script = bool(command) or any(file.suffix == ".py" for file in followed.difference(sources))
        names = _names_in(followed, entry, as_script) | (names_in_command(list(command)) if command else Names())
        folders = tree.folders_around(followed)
        # Of a folder beside the project that is put on the import path, only what is imported or named counts.
        on_the_path = {folder for file in followed if file.suffix == ".py" for folder in import_folders(file)}
        beside = {folder for folder in on_the_path if not folder.is_relative_to(project.root) and _holds_code(folder)}
        paths = tree.named(names.mentioned, folders | beside) - beside
        files = {path for path in paths if path.is_file()}
        in_folders = {file for path in paths - files for file in tree.files_under(path)}
        spelled_out = tree.named((name for name in names.mentioned - names.written if "*" not in name), folders)
        written = tree.named((name for name in names.written if "*" not in name), folders)
        # What is written under a computed name must not hide a file that is named in full.
        written |= tree.named((name for name in names.written if "*" in name), folders) - spelled_out
        read = {file for file in files | in_folders if written.isdisjoint([file, *file.parents])}
        if names.reads_by_computed_name and all(file.suffix == ".py" or file in sources for file in read):
            others = (file for file in tree.files_under(project.root) if file.suffix != ".py")
            read |= {file for file in others if written.isdisjoint([file, *file.parents])}
        scripts = [file for file in read if file.suffix == ".py"]
        imported = {file for script in scripts for file in with_imports(script, [project.root, script.parent])}
        if (read & files) | imported <= followed:
            # A variable that only says where to write is no setting.
            variables = frozenset(name for name in names.variables if f"${{{name}}}" not in names.written)
            dotenv_files = tree.dotenv_files(names.mentioned, folders)
            return CodeInputs(sorted((read | imported).difference(sources)), dotenv_files, variables)
        followed |= (read & files) | imported


def _is_the_users(file: Path, root: Path) -> bool:
    """An installed library's data changes with the library, and differs between machines."""
    if any(part.endswith("-packages") for part in file.parts):
        return False
    return not file.is_relative_to(OUR_PACKAGE) or root.is_relative_to(OUR_PACKAGE)


def _holds_code(folder: Path) -> bool:
    return any(entry.endswith(".py") or _is_package(folder / entry) for entry in _entries(folder))


def _names_in(files: Iterable[Path], entry: str, as_script: bool) -> Names:
    ordered = sorted(files)
    sources = tuple((file.name, file.read_bytes()) for file in ordered if file.suffix == ".py")
    names = names_in_python(sources, entry, as_script=as_script)
    return reduce(or_, (_names_in_other(file) for file in ordered if file.suffix != ".py"), names)


def _names_in_other(file: Path) -> Names:
    status = file.stat()
    if status.st_size > _LARGEST_TEXT_BYTES:
        return _names_in_large(file, status.st_mtime_ns) if not file.suffix else Names()
    content = file.read_bytes()
    if b"\0" in content:
        return names_in_binary(content) if not file.suffix else Names()
    if re.match(rb"#!.*python", content):
        return names_in_python(((file.name, content),))
    return names_in_text(file.name, content.decode(errors="replace"))


@lru_cache(maxsize=16)
def _names_in_large(program: Path, _modified_ns: int) -> Names:
    return names_in_binary(program.read_bytes())


class _Tree:
    """The project's files as they are at one moment. Each folder is listed once, however many names are tried."""

    def __init__(self, project: Project) -> None:
        self._root = project.root
        self._enclosing = enclosing_folders(project.root)
        self._entries = cache(_entries)
        self._is_left_out = cache(LeftOut(project).__contains__)

    def folders_around(self, files: Iterable[Path]) -> set[Path]:
        """Where a relative name may start: in the project's folder, or at or above the file that holds the name."""
        folders = {self._root}
        for file in files:
            above = (folder for folder in file.parents if folder.is_relative_to(self._root) or _is_package(folder))
            folders.update([file.parent, *above, *(folders_above(file) if file.suffix == ".py" else ())])
        return folders

    def named(self, names: Iterable[str], folders: set[Path]) -> set[Path]:
        """The files and folders that these names lead to. A folder that holds the whole project is never one."""
        steps = {name: steps for name in names if (steps := _steps(name, self._root))}
        paths = {path for parts in set(steps.values()) for folder in folders for path in self._along(folder, parts)}
        # The code may find the top of its repository in ways that the source does not tell. A bare word such as "docs"
        # is no sign that it reads a folder there, though one that follows a computed part is.
        paths |= {
            path
            for name, parts in steps.items()
            if "*" not in parts[0] and parts[0] != ".."
            for folder in self._enclosing
            for path in self._along(folder, parts)
            if "/" in name or path.is_file()
        }
        return {path for path in paths if not self._root.is_relative_to(path)}

    def dotenv_files(self, names: Iterable[str], folders: set[Path]) -> list[Path]:
        """Return the .env files that these names lead to."""
        named = {steps for name in names if ".env" in name or "$" in name if (steps := _steps(name, self._root))}
        files = {
            Path(os.path.normpath(parent / name))
            for *to_parent, last in named
            if _DOTENV.fullmatch(last)
            for folder in folders
            for parent in self._along(folder, tuple(to_parent))
            for name in matching(self._entries(parent), last)
        }
        return sorted(file for file in files if file.is_file() and os.access(file, os.R_OK))

    def files_under(self, folder: Path) -> Iterator[Path]:
        return (path for path in self._along(folder, ("**", "*")) if path.is_file())

    def _along(self, path: Path, steps: tuple[str, ...]) -> Iterator[Path]:
        if not steps:
            yield path
            return
        step, rest = steps[0], steps[1:]
        if step == "..":
            yield from self._along(path.parent, rest)
            return
        entries = self._entries(path)
        if "*" in step:
            names = [name for name in matching(entries, step.replace("[", "[[]")) if not name.startswith(".")]
        else:
            names = [step] if step in entries else []
        if step == "**":
            yield from self._along(path, rest)
        for child in (path / name for name in names):
            # A link may lead back to a folder above it.
            if not self._is_left_out(child) and not (step == "**" and child.is_symlink()):
                yield from self._along(child, steps if step == "**" else rest)


def _entries(folder: Path) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))  # noqa: PTH208 (only the names are wanted)
    except OSError:
        return frozenset()


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file()


def _steps(name: str, root: Path) -> tuple[str, ...]:
    """A name as steps from a folder, or none if it says too little to be a file's.

    >>> _steps("*/prompts/*.md", Path("/shop")), _steps("/shop/a.md", Path("/shop")), _steps("Dear *", Path("/shop"))
    (('prompts', '*.md'), ('a.md',), ())
    """
    if len(name) > _LONGEST_NAME:
        return ()
    name = re.sub(r"\$\{(\w+)\}", lambda variable: os.environ.get(variable[1]) or "*", name)
    name = posixpath.normpath(re.sub(r"^(\*?/)+", "", name.removeprefix(f"{root}/")))
    vague = not re.search(r"\w", name) or ("*" in name and not re.search(r"[./]", name))
    return () if vague else tuple(name.split("/"))
