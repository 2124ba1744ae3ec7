"""Readies a project's call journal for a CI service's cache: `python -m evalpipe.releases.ci_cache PROJECT`.

A runner starts without the store's record of reruns, so a cached failure would be given again in every later run.
"""

import sys
from pathlib import Path

from evalpipe.calls.journal import open_journal
from evalpipe.config.loading import load_project

if __name__ == "__main__":
    with open_journal(load_project(Path(sys.argv[1]))) as journal:
        journal.drop_failures()
