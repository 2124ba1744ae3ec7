import signal

import pytest

from evalpipe_tests import drafter, lifetime
from evalpipe_tests.faults.forking import forked, kill
from evalpipe_tests.faults.undisturbed import chance
from evalpipe_tests.folders import Folder

pytestmark = pytest.mark.outside


@pytest.mark.parametrize("typed", [step.typed for step in lifetime.STEPS])
def test_a_command_that_is_killed_twice_loses_no_finished_work(life, typed, tmp_path):
    taken, rng = life[typed], chance("kill", typed)
    folder = taken.before.copy_to(tmp_path / "project")
    anywhere = range(len(taken.writes))
    in_the_store = [number for number in anywhere if taken.writes[number].startswith("store/")]
    first = rng.choice(in_the_store or anywhere)
    assert forked(folder, taken.step.arguments, at=first, fault=kill).status == -signal.SIGKILL
    if not taken.is_spent(folder):
        again = forked(folder, taken.step.arguments, at=rng.randrange(len(taken.writes) - first), fault=kill)
        assert again.status in (-signal.SIGKILL, taken.step.status), again.err
    taken.recovers(folder, faults=2)


def test_labels_that_count_as_read_have_their_requests_kept(life, tmp_path):
    taken = life["agreement"]
    folder = taken.before.copy_to(tmp_path / "project")
    at = max(number for number, path in enumerate(taken.writes) if path.startswith("store/label_files/"))
    assert forked(folder, ["agreement"], at=at, fault=kill).status == -signal.SIGKILL
    taken.recovers(folder, faults=0)


@pytest.mark.parametrize("typed", ["init", "init --template qc", "init --ci github"])
def test_a_project_that_is_begun_again_after_a_kill_is_whole(typed, tmp_path):
    def begun(name):
        folder = Folder(tmp_path / name)
        folder.write("logs/first.jsonl", drafter.requests(30))
        return drafter.write(folder) if "--ci" in typed else folder

    def files(folder):
        found = (file for file in folder.root.rglob("*") if file.is_file() and file.suffix != ".partial")
        return {file.relative_to(folder.root): file.read_bytes() for file in found}

    writes = range(len(forked(whole := begun("whole"), typed.split()).writes))
    for at in chance("kill", typed).sample(writes, min(4, len(writes))):
        folder = begun(str(at))
        assert forked(folder, typed.split(), at=at, fault=kill).status == -signal.SIGKILL
        ran = forked(folder, typed.split())
        assert ran.status == 0 or "exists already" in ran.err
        assert files(folder) == files(whole)


def test_a_demo_that_is_killed_comes_to_the_same_verdicts(tmp_path):
    def verdicts(folder):
        return Folder(folder.root / "demo").sql("select candidate, tag, verdict from decisions order by decided_at")

    whole, folder, arguments = Folder(tmp_path / "whole"), Folder(tmp_path / "killed"), ["demo", "demo"]
    at = chance("kill", "demo").randrange(len(forked(whole, arguments).writes))
    assert forked(folder, arguments, at=at, fault=kill).status == -signal.SIGKILL
    ran = forked(folder, arguments)
    assert ran.status == 0, ran.err
    assert verdicts(folder) == verdicts(whole)
