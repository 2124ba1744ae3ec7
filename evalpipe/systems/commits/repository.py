"""Reads a git repository's tags and files. No name reaches git as an argument, so that it stays text."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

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

    def commit_of(self, ref: str) -> str:
        """Return the id of the commit that a branch, a tag or any other of git's names stands for."""
        is_one_line = ref.strip() and ref.isprintable()
        found = self._git("cat-file", "--batch-check", stdin=f"{ref}^{{commit}}\n").split() if is_one_line else []
        if len(found) == 3 and found[1] == "commit" and found[2].isdigit():
            return found[0]
        if self._git("rev-parse", "--is-shallow-repository").strip() == "true":
            raise EvalpipeError(
                f'This clone is shallow, and "{ref}" is not among its commits. Run `git fetch --unshallow`, or give '
                "actions/checkout `fetch-depth: 0`."
            )
        raise EvalpipeError(f'The repository has no commit "{ref}". Fetch it, or name a branch, a tag or a commit.')

    def files(self) -> list[Path]:
        return self._paths("ls-files", "-z", "--recurse-submodules")

    def untracked(self, *, ignored: bool) -> list[Path]:
        """List what git does not track, or only that which it ignores. A whole folder is one entry."""
        return self._paths("ls-files", "-z", "--others", "--directory", *["--ignored", "--exclude-standard"] * ignored)

    def changed_since(self, commit: str) -> list[Path]:
        """List the tracked files that the working tree has otherwise than the commit."""
        return self._paths("diff", "-z", "--name-only", "--no-renames", commit, "--")

    def _paths(self, *arguments: str) -> list[Path]:
        return [Path(path) for path in self._git(*arguments).split("\0") if path]

    def copy(self, commit: str, target: Path) -> None:
        """Copy the commit's files as a checkout has them. `git archive` would alter those marked for export."""
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            variables = {"GIT_INDEX_FILE": str(Path(scratch) / "index"), "GIT_WORK_TREE": str(target)}
            self._git("read-tree", commit, variables=variables)
            self._git("checkout-index", "--all", variables=variables)
        # This marks the top, so that a system's files are looked for as far up as they are in the working tree.
        (target / ".git").mkdir(exist_ok=True)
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
            raise EvalpipeError("Reading tags and commits needs git, which is not on the PATH. Install it.") from None
        if done.returncode:
            complaint = " ".join(done.stderr.decode(errors="replace").split())
            raise EvalpipeError(
                f"git cannot read {self.root}: {complaint}. "
                "Keep the project in a git repository, and check release.repository if it is set."
            )
        return done.stdout.decode(errors="backslashreplace")
