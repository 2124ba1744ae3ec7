import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial

import pytest

from evalpipe.maintenance.run import verify
from evalpipe.store.engine import connect
from evalpipe_tests import lifetime
from evalpipe_tests.faults.forking import FILLER, fill, forked, limit_files
from evalpipe_tests.faults.undisturbed import chance

pytestmark = pytest.mark.outside
EVERYWHERE = ("freeze", "gate new --release v1.0")


@contextmanager
def small_disk(place):
    """Gives the fault that fills it. Afterwards `place` is an ordinary folder again, with all that was written."""
    place.mkdir(exist_ok=True)
    aside = shutil.copytree(place, place.with_name("aside"))
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", place], capture_output=True).returncode:
        shutil.rmtree(aside)
        yield limit_files
        return
    try:
        shutil.copytree(aside, place, dirs_exist_ok=True)
        shutil.rmtree(aside)
        yield partial(fill, place)
        shutil.copytree(place, aside, ignore=shutil.ignore_patterns(FILLER))
    finally:
        subprocess.run(["umount", "--lazy", place], check=True)
    shutil.rmtree(place)
    aside.rename(place)


def cases():
    """Two commands meet a full disk in each place, and every other in one."""
    for step in lifetime.STEPS:
        places = ("store", ".evalpipe", "temporary")
        yield from ((step.typed, one) for one in places if step.typed in EVERYWHERE)
        if step.typed not in EVERYWHERE:
            yield step.typed, chance("place", step.typed).choice(places[:2])


@pytest.mark.parametrize(("typed", "place"), list(cases()))
def test_a_disk_that_fills_is_named_and_the_next_run_recovers(life, typed, place, tmp_path, monkeypatch):
    taken = life[typed]
    folder = taken.before.copy_to(tmp_path / "project")
    if place == "temporary":
        monkeypatch.setenv("TMPDIR", str(folder.root / place))
    there = [number for number, path in enumerate(taken.writes) if path.startswith(f"{place}/")]
    at = chance("full", typed, place).choice(there[: len(there) * 2 // 3] or [0])
    with small_disk(folder.root / place) as fault:
        ran = forked(folder, taken.step.arguments, at=at, fault=fault)
    taken.ended_well(ran)
    if typed in EVERYWHERE and there:
        assert ran.status == 2
    if ran.status == 2:
        assert any(said in ran.err for said in ("No space left", "is full", "too large", "I/O error")), ran.err
    taken.recovers(folder, faults=1)


def test_a_query_that_spills_into_a_full_temporary_folder_says_so(folder, tmp_path, monkeypatch):
    def sort_with_little_memory(project):
        with connect() as connection:
            connection.execute("set memory_limit = '40MB'; set threads = 1")
            connection.execute("create temp table sorted as select hash(range) from range(20_000_000) order by 1")

    folder.configure()
    monkeypatch.setattr(verify, "run", sort_with_little_memory)
    monkeypatch.setattr(tempfile, "tempdir", str(place := tmp_path / "temporary"))
    with small_disk(place) as fault:
        if fault is limit_files:
            pytest.skip("it may not mount a file system")
        fault()
        assert "temporary folder is full" in folder.error("verify")
