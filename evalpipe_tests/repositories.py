"""Git repositories for the tag sensor to watch."""

import os
import subprocess


def git(folder, *arguments, **variables):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull} | variables
    done = subprocess.run(["git", *identity, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    return done.stdout.decode().strip()


def commit(folder, *tags):
    """Everything but the data, in a repository that is made if need be. The result is the commit's id."""
    if not (folder / ".git").exists():
        git(folder, "init")
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/exclude").write_text("store/\nlogs/\n")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message", "change")
    for tag in tags:
        git(folder, "update-ref", f"refs/tags/{tag}", "HEAD")
    return git(folder, "rev-parse", "HEAD")
