from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from evalpipe.gate.result import GateResult
from evalpipe.report.junit import verdict_junit
from evalpipe.report.markdown import verdict_markdown
from evalpipe.results import from_json
from evalpipe_tests.folders import Folder

FILES = ("--junit", "out/junit.xml", "--markdown", "out/verdict.md")
HOSTILE = '\x00\x1b\udc00]]></failure><img src=x> [a](http://x.example) ![b](c) @team\n# title | &amp; "q"'


def faults(xml):
    suite = ElementTree.fromstring(xml).find("testsuite")
    found = {case.get("name"): case[0].tag for case in suite if case[0].tag in ("failure", "error")}
    assert [int(suite.get(f"{tag}s")) for tag in ("failure", "error")] == [
        list(found.values()).count(tag) for tag in ("failure", "error")
    ]
    return found


def written(folder):
    return faults((folder.root / "out/junit.xml").read_bytes()), (folder.root / "out/verdict.md").read_text("utf-8")


@pytest.fixture(scope="module")
def blocked(frozen_once, tmp_path_factory):
    folder = frozen_once.copy_to(tmp_path_factory.mktemp("blocked"))
    return folder.root, folder.json("gate", "bad_in_turkish", *FILES, status=1)


def test_a_block_is_written_the_first_time_and_again_when_it_is_repeated(blocked, tmp_path, monkeypatch):
    failed, markdown = first = written(Folder(blocked[0]))
    assert failed["verdict"] == failed["language=tr"] == "failure"
    assert "language=en" not in failed
    assert markdown.startswith("## BLOCK")
    folder = Folder(blocked[0]).copy_to(tmp_path / "again", without=["out"])
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := folder.write("summary.md", "Earlier")))
    assert folder.json("gate", "bad_in_turkish", *FILES, status=1)["calls"]["system"] == 0
    assert written(folder) == first
    assert summary.read_text("utf-8") == f"Earlier\n{markdown}"


def test_inconclusive_is_no_pass(blocked, tmp_path):
    folder = Folder(blocked[0]).copy_to(tmp_path / "again")
    folder.configure(gate={})
    folder.json("gate", "bad_in_turkish", *FILES, status=3)
    assert written(folder)[0] == {"verdict": "error"}


@pytest.mark.parametrize("arguments", [["no_such_system"], ["good", "--dry-run"]])
def test_a_gate_without_a_verdict_leaves_no_earlier_one(blocked, tmp_path, arguments):
    folder = Folder(blocked[0]).copy_to(tmp_path / "again")
    folder.run("gate", *arguments, *FILES)
    failed, markdown = written(folder)
    assert failed == {"verdict": "error"}
    assert markdown.startswith("## NO VERDICT")


def test_a_path_that_cannot_be_written_is_found_before_any_call(frozen):
    assert "cannot be used" in frozen.error("gate", "good", "--junit", "logs")
    assert not (frozen.root / "store/scores").exists()


@pytest.mark.parametrize(
    "command",
    ["report --out", *(f"{run} good --{kind}" for run in ("gate", "shadow") for kind in ("html", "junit", "markdown"))],
)
def test_no_output_option_replaces_a_file_of_another_kind(frozen, command):
    frozen.write("index.html", '<!doctype html>\n<html lang="en"><title>Ours</title>')
    frozen.write("pytest.xml", '<?xml version="1.0"?><testsuites name="all"><testsuite name="pytest"/></testsuites>')
    frozen.write("notes.md", "## Notes")
    for name in ("evalpipe.key", "evalpipe.yaml", "index.html", "pytest.xml", "notes.md"):
        before = (frozen.root / name).read_bytes()
        assert f"{name} exists and is not" in frozen.error(*command.split(), name)
        assert (frozen.root / name).read_bytes() == before
    assert not (frozen.root / "store/scores").exists()


def test_an_output_replaces_an_empty_file_and_then_its_own(blocked, tmp_path):
    folder = Folder(blocked[0]).copy_to(tmp_path / "again")
    page = folder.write("page.html", "")
    for _ in range(2):
        folder.json("gate", "bad_in_turkish", *FILES, "--html", "page.html", status=1)
    assert folder.json("report", "--out", "page.html")["bytes"] == page.stat().st_size > 0
    assert "is not a Markdown verdict" in folder.error("gate", "good", "--markdown", "page.html")


def test_users_text_stays_text_in_both(blocked):
    result = blocked[1] | {
        "release": HOSTILE,
        "reasons": [blocked[1]["reasons"][0] | {"message": HOSTILE}] * 2000,
        "cells": [cell | {"group": HOSTILE} for cell in blocked[1]["cells"]],
    }
    assert "]]></failure><img src=x>" in ElementTree.fromstring(verdict_junit(from_json(GateResult, result))).find(
        ".//failure"
    ).get("message")
    markdown = verdict_markdown(from_json(GateResult, result))
    assert len(markdown) < 65_536, "GitHub refuses a longer comment"
    blocks = MarkdownIt().enable("table").parse(markdown)
    inline = [token for block in blocks for token in block.children or []]
    assert {token.type for token in inline} == {"text", "code_inline"}
    assert not [token for token in inline if token.type == "text" and ("@" in token.content or "://" in token.content)]
    assert [block.type for block in blocks].count("heading_open") == 1


@pytest.mark.parametrize("command", ["gate", "shadow"])
@pytest.mark.parametrize("options", [("--html", "--junit"), ("--junit", "--markdown")])
def test_one_path_for_two_outputs_is_refused_before_anything_is_written(frozen, command, options):
    error = frozen.error(command, "good", options[0], "out", options[1], "logs/../out")
    assert f"{options[0]} and {options[1]} both name" in error
    assert not (frozen.root / "out").exists()
