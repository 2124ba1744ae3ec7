"""A `console` block in a guide is a transcript: its commands are run here, and must print what it shows."""

import re
import shlex

import pytest

from evalpipe_tests.documents import DOCS, PAGES, assert_printed, blocks
from evalpipe_tests.folders import Folder

SERVES_UNTIL_STOPPED = "viewer.md"
ON_ITS_OWN_FILES = "cases.md"
ON_THE_DEMO = [
    page for page in PAGES if blocks(page, "console") and page.name not in (SERVES_UNTIL_STOPPED, ON_ITS_OWN_FILES)
]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("transcripts"))
    folder.json("demo")
    return Folder(folder.root / "evalpipe-demo")


def replay(folder, transcript):
    commands = re.findall(r"^\$ evalpipe (.*)\n((?:(?!\$ ).*\n)*)", transcript, re.MULTILINE)
    assert commands
    for command, shown in commands:
        ran = folder.run(*shlex.split(command))
        assert ran.status != 2, ran.err
        assert_printed(shown, ran.out)


@pytest.mark.outside
@pytest.mark.parametrize("page", ON_THE_DEMO, ids=lambda page: page.name)
def test_a_guide_shows_what_the_demo_prints(page, demo, tmp_path):
    project = demo.copy_to(tmp_path / "project")
    for block in blocks(page, "console"):
        replay(project, block.content)


@pytest.mark.outside
def test_the_guide_to_cases_runs_as_written(folder):
    for block in blocks(DOCS / ON_ITS_OWN_FILES, "csv", "python", "console", "sh"):
        if block.info == "console":
            replay(folder, block.content)
        elif block.info == "sh":
            for line in (line for line in block.content.splitlines() if "--watch" not in line):
                folder.json(*shlex.split(line, comments=True)[1:])
        else:
            folder.write("cases.csv" if block.info == "csv" else "app.py", block.content)
    assert "refunds must reach the refund queue" in (folder.root / "cases.csv").read_text()


def test_a_line_that_was_not_printed_is_noticed():
    assert_printed("BLOCK  v4\n...\nagainst v1", "BLOCK v4 against v1")
    with pytest.raises(AssertionError):
        assert_printed("PROMOTE v4", "BLOCK v4 against v1")
