import json
import shlex
import subprocess

import pytest
import yaml

from evalpipe_tests.documents import DOCS, assert_printed, blocks
from evalpipe_tests.endpoint import Endpoint
from evalpipe_tests.manual import support_desk


@pytest.mark.outside
def test_the_tutorial_runs_as_written_and_prints_what_it_shows(folder, monkeypatch):
    logged = list(support_desk.requests(day=2, count=2000))
    folder.write("logs/first.jsonl", logged)
    statuses, printed = [], ""
    with Endpoint(support_desk.model) as endpoint:
        for provider, address in (("OPENAI", endpoint.openai), ("ANTHROPIC", endpoint.url)):
            monkeypatch.setenv(f"{provider}_BASE_URL", address)
            monkeypatch.setenv(f"{provider}_API_KEY", "made-up")
        for block in blocks(DOCS / "tutorial.md", "json", "yaml", "sh", "text"):
            if block.info == "json":
                assert json.loads(block.content).keys() == logged[0].keys()
            elif block.info == "yaml":
                folder.configure(**yaml.safe_load(block.content))
            elif block.info == "text":
                assert_printed(block.content, printed)
            else:
                printed = "".join(type_in(folder, line, statuses) for line in block.content.splitlines())
    assert [one for one in statuses if one[1]] == [("gate", 3)], "only the gate before the labels is inconclusive"
    assert "next_step" in (folder.root / "report.html").read_text(encoding="utf-8")
    assert folder.sql("select tag from sealed_openings") == [{"tag": "v1.0.0"}]


def type_in(folder, line, statuses):
    program, *arguments = shlex.split(line, comments=True)
    if program != "evalpipe":
        subprocess.run(line, shell=True, cwd=folder.root, check=True)
        return ""
    # What the tutorial leaves to people, and to time.
    if arguments[0] == "agreement":
        for sheet in folder.root.glob("labels/*.csv"):
            support_desk.fill_in(sheet, "next_step")
    if arguments[0] == "shadow":
        folder.write("logs/second.jsonl", list(support_desk.requests(day=3, count=1000)))
    ran = folder.run(*arguments)
    assert ran.status != 2, ran.err
    statuses.append((arguments[0], ran.status))
    return ran.out
