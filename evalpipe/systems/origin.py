"""Where an attempt comes from: its files, and the commit that was checked out when it was first run."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from evalpipe.calls.modules import content_digest
from evalpipe.calls.surroundings import is_own
from evalpipe.config.project import CONFIG_FILE
from evalpipe.store.workspace import Workspace
from evalpipe.systems.system import files_of


@dataclass(frozen=True)
class Origin:
    """Its fields are columns of `systems`."""

    files: dict[str, str]
    git_commit: str | None
    git_dirty: bool | None


def origin_of(workspace: Workspace, name: str) -> Origin:
    root = workspace.root
    own = (file for file in files_of(workspace, name) if (file.is_relative_to(root) or is_own(file)) and file.is_file())
    files = {Path(os.path.relpath(file, root)).as_posix(): content_digest(file) for file in sorted(own)}
    beside = [path for path in files if path.startswith("../")]
    tracked = _git(root, "ls-files", "-z")
    # A folder that a repository holds nothing of, such as a temporary copy inside one, is at no commit.
    if not tracked or not (commit := _git(root, "rev-parse", "--verify", "HEAD")):
        return Origin(files, None, None)
    edited = _git(root, "status", "--porcelain", "--untracked-files=no", "--", ".", *beside)
    tracked += (beside and _git(root, "ls-files", "-z", "--", *beside)) or ""
    return Origin(files, commit.strip(), edited != "" or not {CONFIG_FILE, *files} <= set(tracked.split("\0")))


def last_edited(workspace: Workspace, name: str) -> float:
    """Return when a file of the system last changed, in seconds since 1970. A checkout is no change."""
    root = workspace.root
    files = [
        file for file in files_of(workspace, name) if (file.is_relative_to(root) or is_own(file)) and file.is_file()
    ]
    if not files:
        return 0
    saved, paths = max(file.stat().st_mtime for file in files), list(map(str, files))
    is_committed = _git(root, "status", "--porcelain", "--ignored", "--", *paths) == ""
    committed = is_committed and _git(root, "log", "-1", "--format=%ct", "--", *paths)
    return min(saved, float(committed)) if committed else saved


def _git(folder: Path, *arguments: str) -> str | None:
    """Return None if there is no git, or no repository."""
    try:
        done = subprocess.run(["git", "--no-optional-locks", "-C", str(folder), *arguments], capture_output=True)
    except OSError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout)
