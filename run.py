#!/usr/bin/env python3
"""Set up .venv if need be, then run the tests or an evalpipe command. It needs only Python 3.11 or later.

python3 run.py demo     any evalpipe command
python3 run.py test     the tests; further arguments go to pytest
python3 run.py install  only the set-up
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extras: str) -> None:
    wanted = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")))
    stamp = VENV / f"installed{extras}-{wanted.hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing evalpipe into {VENV}. This takes a minute or two, once.", file=sys.stderr, flush=True)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check"]
    if subprocess.call([*pip, "--constraint", "constraints.txt", "--editable", f".{extras}"], cwd=ROOT, stdout=2):
        sys.exit(2)
    stamp.touch()


def main(arguments: list[str]) -> int:
    # Modules are compiled when first imported, which is quicker than compiling all at install, if the result is kept.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if arguments[:1] not in (["test"], ["install"]):
        install("")
        return subprocess.call([PYTHON, "-m", "evalpipe", *arguments])
    install("[dev]")
    if arguments[0] == "install":
        return 0
    # The tests of Dagster's UI share one daemon, so they must go to one process.
    workers = ["-n", "auto", "--maxprocesses=4", *(["--dist=loadgroup"] if "--outside" in arguments else [])]
    return subprocess.call([PYTHON, "-m", "pytest", "-q", *workers, *arguments[1:]], cwd=ROOT)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("evalpipe needs Python 3.11 or later.")
    sys.exit(main(sys.argv[1:]))
