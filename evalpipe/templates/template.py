"""What a starting project is made of."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Step:
    sentence: str
    arguments: list[str]
    """What follows `evalpipe` on the command line."""
    folder: str = ""
    """The project to run it in, for a template that holds a second one."""
    copied_in: str = ""
    """A folder whose files are first copied over the project's, as an edit by the user."""


@dataclass(frozen=True, slots=True)
class Tour:
    introduction: str
    steps: list[Step]


@dataclass(frozen=True, slots=True)
class Template:
    files: dict[str, str]
    """Each file's text, by its path in the project."""
    tour: Tour


def files_in(folder: Path) -> dict[str, str]:
    return {
        file.relative_to(folder).as_posix(): file.read_text(encoding="utf-8")
        for file in sorted(folder.rglob("*"))
        if file.is_file() and file.suffix != ".pyc"
    }
