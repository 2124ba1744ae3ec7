"""Verdicts that went into the reserve, each in a project of its own."""

import pytest

from evalpipe_tests import drafter
from evalpipe_tests.folders import Folder
from evalpipe_tests.reporting import decide

# The core's inputs are written into this module once the set is frozen.
LATE = """
CORE = {core!r}

def worse_later(item):
    return ("good" if item.input in CORE or item.language == "en" else "bad") + f" to {{item.input}}"

def raises_later(item):
    if item.input not in CORE:
        raise ValueError("no draft")
    return f"good to {{item.input}}"

def bad_in_rare(item):
    return ("bad" if item.language == {rare!r} else "good") + f" to {{item.input}}"
"""


@pytest.fixture(scope="session")
def ample_once(tmp_path_factory):
    """A core of 60 items that is too small for a proof. Thirty rare languages are pooled into `other`."""
    rows = [
        row | ({"language": f"l{number // 3 % 30}"} if number % 3 == 0 else {})
        for number, row in enumerate(drafter.requests(3000))
    ]
    task_set = {"size": 60, "strata": ["language"], "sealed_fraction": 0, "min_per_group": 10}
    folder = drafter.write(Folder(tmp_path_factory.mktemp("ample")), rows, task_set=task_set)
    folder.json("freeze")
    core = folder.sql("select input, stratum, attributes ->> 'language' as language from items order by input")
    pooled = [item["language"] for item in core if item["stratum"] == "language=other"]
    folder.write("late.py", LATE.format(core=[item["input"] for item in core], rare=min(pooled, key=pooled.count)))
    systems = {name: f"late:{name}" for name in ("worse_later", "raises_later", "bad_in_rare")} | {"good": "app:good"}
    folder.configure(systems={name: {"python": function, "version": "1"} for name, function in systems.items()})
    return folder


@pytest.fixture(scope="session")
def gated(ample_once, tmp_path_factory):
    """gated(candidate) gives the project after that gate, and the verdict. Neither is to be changed."""
    done = {}

    def once(candidate):
        if candidate not in done:
            folder = ample_once.copy_to(tmp_path_factory.mktemp(candidate))
            done[candidate] = folder, decide(folder, candidate)
        return done[candidate]

    return once
