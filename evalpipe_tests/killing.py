"""Commands that die in the middle of writing the store."""

import os
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path
from unittest import mock

from evalpipe.store import digests


def killed(folder, moves, *arguments):
    """Run a command in a process that gets SIGKILL just before it links or renames its nth file in the store."""
    command = [sys.executable, "-m", "evalpipe_tests.killing", str(moves), "-C", str(folder.root), *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=240)


def failing_after(files):
    """In this process, and so far quicker: every write to the store fails once that many files are in place."""
    place, placed = digests.place, count()

    def until_then(*arguments, **more):
        if next(placed) >= files:
            raise OSError(5, "Input/output error")
        return place(*arguments, **more)

    return mock.patch.object(digests, "place", until_then)


if __name__ == "__main__":
    from evalpipe.cli import main

    last, moves = int(sys.argv.pop(1)), count(1)

    def watch(event, arguments):
        if event in ("os.link", "os.rename") and ".parquet" in str(arguments[1]) and next(moves) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    main()
