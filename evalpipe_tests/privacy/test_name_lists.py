"""The lists of names are the same whether they are gathered or read from where they were kept."""

import json
import sys

import pytest

from evalpipe.privacy import name_lists


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr("importlib.util.cache_from_source", lambda _: str(tmp_path / "lists.pyc"))
    return tmp_path / "lists.json"


def in_a_new_process():
    return name_lists.name_lists.__wrapped__()


def test_the_next_process_reads_the_same_lists_without_gathering_them(kept, monkeypatch):
    gathered = in_a_new_process()
    monkeypatch.delattr(name_lists, "_gathered")
    assert in_a_new_process() == gathered


@pytest.mark.parametrize("content", ['{"cut short', json.dumps({"another version": [[]] * 7})])
def test_lists_that_were_cut_short_or_kept_by_other_code_are_not_used(kept, content):
    kept.write_text(content)
    assert "maria" in in_a_new_process().familiar
    assert kept.read_text() != content


def test_an_installation_that_cannot_be_written_to_still_has_its_lists(kept):
    kept.mkdir()
    assert "maria" in in_a_new_process().familiar
