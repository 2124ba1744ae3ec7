"""A template is a project's files, and a tour of the commands to run in it."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol


@dataclass(frozen=True, slots=True)
class Step:
    sentence: str
    arguments: list[str]
    """The arguments follow `evalpipe` on the command line."""
    folder: str = ""
    """The project to run it in, for a template that holds a second one."""
    copied_in: str = ""
    """A folder whose files are first copied over the project's, as an edit by the user."""
    made: str = ""
    """A glob for the files that the step writes. The step is skipped if they exist, since it would write more."""
    by_hand: Callable[[Path], None] | None = None
    """This does what people would do in the project's folder after the step."""

    @property
    def command(self) -> list[str]:
        return ["-C", self.folder, *self.arguments] if self.folder else self.arguments

    @property
    def typed(self) -> list[str]:
        """The step as lines for a shell."""
        return [*([f"cp -r {self.copied_in}/. ."] if self.copied_in else []), f"evalpipe {shlex.join(self.command)}"]


class Narrator(Protocol):
    def say(self, sentence: str) -> None: ...

    def run(self, *arguments: str) -> Any:
        """Run a command and sum it up. The result is what it prints with --json."""


@dataclass(frozen=True, slots=True)
class Tour:
    introduction: str
    steps: list[Step] = field(default_factory=list)
    story: Callable[[Path, Narrator], None] | None = None
    """A story replaces the steps where what happens next depends on a command's result. It writes the logs too."""


@dataclass(frozen=True, slots=True)
class Template:
    files: dict[str, str]
    """Each file's text, by its path in the project."""
    tour: Tour


@dataclass(frozen=True)
class WrittenTemplate:
    """The result of `init --template`."""

    folder: str
    introduction: str
    next: list[str]
    """The lines to type in a shell to run the project."""


def files_in(folder: Path) -> dict[str, str]:
    return {
        file.relative_to(folder).as_posix(): file.read_text(encoding="utf-8")
        for file in sorted(folder.rglob("*"))
        if file.is_file() and file.suffix != ".pyc"
    }
