"""Commands in a process of their own, which meets a fault at its nth write. It is forked with everything imported."""

import multiprocessing
import os
import pkgutil
import resource
import signal
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import evalpipe
from evalpipe_tests.folders import Folder, Ran

FILLER = "filler"
_WRITES = ("os.link", "os.rename", "os.remove", "os.mkdir", "os.utime", "sqlite3.connect")
_PACKAGES = ("cli", "pipeline/commands", "report", "judging")


def _modules():
    yield "great_expectations"
    root = Path(evalpipe.__file__).parent
    for folder in (*(root / name for name in _PACKAGES), *sorted(root.glob("*/run"))):
        package = ".".join(folder.relative_to(root.parent).parts)
        yield from (one.name for one in pkgutil.iter_modules([str(folder)], f"{package}."))


# This process has threads, which a fork would leave behind. The server has only imported.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(list(_modules()))


@dataclass
class Ended(Ran):
    writes: list[str] = field(default_factory=list)
    """The paths that it wrote, or opened to write, in order."""


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill(folder):
    """Take all the room that is left on a file system."""
    with suppress(OSError), (folder / FILLER).open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 16))


def limit_files():
    """Where no file system can be mounted: from now on no file grows."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def forked(folder, arguments, *, at=None, fault=None):
    """`fault` is called just before write number `at`, counted from 0 over the files beside and below `folder`."""
    receiver, sender = _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(target=_run, args=(folder.root, arguments, dict(os.environ), at, fault, sender))
    process.start()
    sender.close()
    try:
        assert receiver.poll(240), "the command hangs"
        return receiver.recv()
    except EOFError:
        process.join()
        return Ended(process.exitcode, "", "")
    finally:
        process.kill()
        process.join()


def _run(root, arguments, variables, at, fault, sender):
    # Or the lock of a library's progress bar would outlast a kill, as a named semaphore.
    multiprocessing.set_start_method("fork", force=True)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = variables.get("TMPDIR")
    writes, watched = [], str(root.parent)

    def watch(event, about):
        is_write = event in _WRITES or (event == "open" and about[2] & (os.O_WRONLY | os.O_RDWR))
        if is_write and str(about[0]).startswith(watched) and "__pycache__" not in str(about[0]):
            writes.append(str(about[0]))
            if len(writes) - 1 == at:
                fault()

    sys.addaudithook(watch)
    ran = Folder(root).run(*arguments)
    sender.send(Ended(ran.status, ran.out, ran.err, writes))
