"""Reads a git repository's tags and files. Git is given object ids alone, so that a tag's name stays text."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError

_SUBMODULE = "160000"


@dataclass(frozen=True)
class Tag:
    name: str
    commit: str
    tagged_at: int | None
    """The time in seconds since 1970. It is None for a lightweight tag, which has no date."""


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        return cls(Path(cls(folder)._git("rev-parse", "--show-toplevel").removesuffix("\n")).resolve())

    def tags(self) -> list[Tag]:
        """List the tags that point at commits, oldest first."""
        form = "--format=%(objectname) %(taggerdate:unix) %(refname:lstrip=2)"
        listing = self._git("for-each-ref", "--sort=version:refname", "--sort=creatordate", form, "refs/tags")
        listed = [line.split(" ", 2) for line in listing.split("\n") if line]
        peeled = self._git(
            "cat-file", "--batch-check", stdin="".join(f"{object_id}^{{}}\n" for object_id, _, _ in listed)
        )
        targets = [line.split() for line in peeled.splitlines()]
        return [
            Tag(name, target[0], int(date) if date else None)
            for (_, date, name), target in zip(listed, targets, strict=True)
            if target[1] == "commit"
        ]

    def copy(self, commit: str, target: Path) -> None:
        """Copy the commit's files as a checkout has them. `git archive` would alter those marked for export."""
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            variables = {"GIT_INDEX_FILE": str(Path(scratch) / "index"), "GIT_WORK_TREE": str(target)}
            self._git("read-tree", commit, variables=variables)
            self._git("checkout-index", "--all", variables=variables)
        for entry in self._git("ls-tree", "-r", "-z", commit).split("\0"):
            about, _, path = entry.partition("\t")
            if about.startswith(_SUBMODULE) and (self.root / path / ".git").exists():
                Repository(self.root / path).copy(about.split()[2], target / path)

    def _git(self, *arguments: str, stdin: str = "", variables: dict[str, str] | None = None) -> str:
        try:
            done = subprocess.run(
                ["git", "-C", str(self.root), *arguments],
                input=stdin.encode(),
                capture_output=True,
                env=os.environ | (variables or {}),
            )
        except FileNotFoundError:
            raise EvalpipeError(
                f"`release` in {CONFIG_FILE} needs git, which is not on the PATH. Install it."
            ) from None
        if done.returncode:
            complaint = " ".join(done.stderr.decode(errors="replace").split())
            raise EvalpipeError(f"git cannot read {self.root}: {complaint}. Check release.repository in {CONFIG_FILE}.")
        return done.stdout.decode(errors="backslashreplace")
