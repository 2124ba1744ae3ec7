import json
import os

import pytest
import typer

from evalpipe.cli import app
from evalpipe.store.store import FORMAT
from evalpipe_tests import lifetime
from evalpipe_tests.folders import Folder
from evalpipe_tests.services import OPEN, act_as, fresh_prefix

READING = ("power", "history new", "lineage", 'sql from"traffic"', "verify", "try hello new", "rubric draft")
SERVING = ("label --rater a", "view", "ui --port 1", "worker")
"""They write until they are stopped. labelling/ and pipeline/ kill them, or the runs that they launch."""
BEGINNING = ("init", "demo")
"""They open no store that was there before. test_kills.py kills them."""
ON_A_STORE = [*(step.typed for step in lifetime.STEPS), *READING, *SERVING]
NEWER = json.dumps({"format": FORMAT + 1})


def commands(group=None):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        yield from (f"{name} {below}" for below in commands(command)) if hasattr(command, "commands") else [name]


def files(root):
    return {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}


def test_each_command_is_classed_as_writing_or_not():
    """One that writes gets a step in lifetime.py, and so meets each fault."""
    assert set(commands()) == {*(lifetime.Step(typed).command for typed in ON_A_STORE), *BEGINNING}


def test_a_command_that_is_classed_as_reading_leaves_the_store_as_it_is(frozen):
    before = files(frozen.root / "store")
    for typed in ("power", "history good", "lineage logged", 'sql from"traffic"', "try hello good"):
        frozen.json(*typed.split())
    assert files(frozen.root / "store") == before


def refuses_every_command(folder, monkeypatch):
    monkeypatch.setenv("EVALPIPE_KEY", lifetime.KEY)
    monkeypatch.setattr(os, "execve", lambda *_: pytest.fail("it began to serve"))
    for step in lifetime.STEPS:
        step.prepare(folder)
    said = {typed: folder.error(*typed.split()) for typed in ON_A_STORE}
    assert not {typed: error for typed, error in said.items() if f"store format {FORMAT + 1}" not in error}


@pytest.mark.outside
def test_a_folder_of_a_newer_format_is_refused_by_every_command_and_left_as_it_is(folder, monkeypatch):
    marker = lifetime.begin(folder).write("store/format.json", NEWER)
    refuses_every_command(folder, monkeypatch)
    assert files(folder.root / "store") == {marker: NEWER.encode()}


@pytest.mark.outside
def test_a_bucket_of_a_newer_format_is_refused_by_every_command_and_left_as_it_is(seaweed, tmp_path, monkeypatch):
    act_as(monkeypatch, seaweed)
    seaweed.put(f"{(store := fresh_prefix(OPEN))}/format.json", NEWER.encode())
    refuses_every_command(lifetime.begin(Folder(tmp_path), store=store), monkeypatch)
    assert list(seaweed.objects(store).values()) == [NEWER.encode()]


@pytest.mark.outside
def test_a_sealed_store_of_a_newer_format_stops_what_needs_it_before_anything_is_written(frozen):
    frozen.write("store/sealed/format.json", NEWER)
    before = files(frozen.root / "store")
    for typed in ("gate good --release v1", "rotate", "forget r1", "verify"):
        assert "Upgrade" in frozen.error(*typed.split())
    assert files(frozen.root / "store") == before
