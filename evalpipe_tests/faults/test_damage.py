import os
import re
import shutil
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalpipe.calls.journal import JOURNAL_FILE, Answer, open_journal
from evalpipe.errors import DamagedFile
from evalpipe.store.store import now
from evalpipe_tests.faults.forking import forked
from evalpipe_tests.faults.undisturbed import chance
from evalpipe_tests.folders import Folder
from evalpipe_tests.services import OPEN, act_as, fresh_prefix


def truncated(content):
    return content[: len(content) // 2]


def flipped(content):
    """With one bit changed, so that it reads as other rows. A file with no rows is given back as it is."""

    # polars would abort the process on some of the bits that are tried.
    def read(data):
        return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)

    rows, rng = read(content), chance("flip")
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    for _ in range(2000 if len(rows) else 0):
        changed = bytearray(content)
        changed[rng.randrange(4, footer)] ^= 1
        with suppress(pa.ArrowException, OSError):
            if len(found := read(changed)) == len(rows) and not found.equals(rows):
                return bytes(changed)
    assert not len(rows)
    return content


def test_a_changed_bit_that_still_parses_stops_a_gate_and_a_query(frozen):
    [file] = frozen.root.glob("store/outputs/*/*.parquet")
    frozen.sql("from outputs")
    file.write_bytes(flipped(file.read_bytes()))
    for typed in ("score logged", 'sql from"outputs"', "gate good --dry-run"):
        assert f"{file} is damaged" in frozen.error(*typed.split())
    assert frozen.sql("select count(*) as n from traffic") == [{"n": 400}]


def test_a_changed_answer_in_the_journal_is_asked_for_again(folder):
    folder.configure()
    with open_journal(folder.project) as journal:
        journal.write("one", ["item"], Answer({"label": "grade-1"}, 1))
        journal.write("two", ["item"], Answer({"label": "grade-2"}, 0.25))
    file = folder.project.local / JOURNAL_FILE
    file.write_bytes(file.read_bytes().replace(b"grade-2", b"grade-3"))
    with open_journal(folder.project) as journal:
        assert journal.answers(["one", "two"]) == {"one": Answer({"label": "grade-1"}, 1)}


@pytest.mark.outside
@pytest.mark.parametrize(
    ("typed", "damage"),
    [
        ("gate new", flipped),
        ("gate new", truncated),
        ("gate new --release v1.0", flipped),
        ("shadow new", flipped),
        ("monitor", truncated),
        ("rotate", flipped),
    ],
)
def test_no_result_comes_from_a_damaged_file(life, typed, damage, tmp_path):
    """Every file is damaged, and only the tables that an error names are restored."""
    taken = life[typed]
    folder = taken.before.copy_to(tmp_path / "project")
    backup = {file: file.read_bytes() for file in folder.root.glob("store/**/*.parquet")}
    for file, content in backup.items():
        file.write_bytes(damage(content))
    restored = 0
    while (ran := forked(folder, taken.step.arguments)).status == 2:
        table = re.search(r"(\S+/store/(sealed/)?\w+/)\S+ is damaged.*Restore it", ran.err)
        assert table, ran.err
        its_files = [file for file in backup if str(file).startswith(table[1])]
        assert its_files, "it is named again"
        for file in its_files:
            file.write_bytes(backup.pop(file))
        restored += 1
    assert (ran.status, restored > 2) == (taken.step.status, True)
    for file, content in backup.items():
        file.write_bytes(content)
    taken.is_matched_by(folder, faults=0)


@pytest.mark.outside
@pytest.mark.parametrize(
    "name", ["journal.sqlite", "catalogue.*", "dagster/**/runs.db", "dagster/**/event_log.db", "**/*.yaml"]
)
def test_a_damaged_local_file_is_passed_over_or_said_to_be_disposable(life, name, tmp_path):
    taken = life["score old"]
    folder = taken.before.copy_to(tmp_path / "project")
    damaged = list(folder.root.glob(f".evalpipe/{name}"))
    assert damaged
    for file in damaged:
        file.write_bytes(b"\xff" + truncated(file.read_bytes())[1:])
    ran = forked(folder, taken.step.arguments)
    if ran.status != taken.step.status:
        assert re.search(r"\.evalpipe.* delete ", ran.err), ran.err
        shutil.rmtree(folder.root / ".evalpipe")
    taken.recovers(folder, faults=0)


@pytest.mark.outside
def test_a_changed_copy_is_downloaded_again_and_a_changed_object_is_named(seaweed, tmp_path, monkeypatch):
    act_as(monkeypatch, seaweed)
    (folder := Folder(tmp_path)).configure(store=fresh_prefix(OPEN))
    store = folder.project.store
    store.create("rejections", "one", [{"file": "a.jsonl", "line": 3, "reason": "no input", "ingested_at": now()}])
    rows, [copy] = store.read("rejections"), store.files("rejections")
    was, changed = copy.stat(), flipped(copy.read_bytes())
    copy.write_bytes(changed)
    os.utime(copy, (was.st_mtime, was.st_mtime))
    assert store.read("rejections").equals(rows)
    seaweed.put(address := store.disk.address(copy), changed)
    copy.unlink()
    with pytest.raises(DamagedFile, match=f"{address} is damaged"):
        store.read("rejections")
