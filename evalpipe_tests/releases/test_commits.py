"""A baseline that is run as a commit has it: git:REF, and the last release after a rotation."""

import os

import pytest

from evalpipe import api
from evalpipe.pipeline.tag_job import config_for
from evalpipe_tests import drafter
from evalpipe_tests.endpoint import Endpoint
from evalpipe_tests.folders import Folder
from evalpipe_tests.launching import launch
from evalpipe_tests.repositories import commit, git

FEATURE = """
import os
import wording

def reply(item):
    print("answering", item.input, "in", os.getpid())
    return {"output": f"{wording.OPENING} reply to {item.input}", "cost_usd": 0.01}
"""
IGNORED = "store/\nlogs/\nevalpipe.key\n.env\n__pycache__/\nbuilt.txt\n"
AT_HEAD = ("gate", "live", "--baseline", "git:HEAD")


def say(folder, opening):
    folder.write("wording.py", f"OPENING = {opening!r}\n")


@pytest.fixture
def committed(frozen):
    frozen.write("feature.py", FEATURE)
    frozen.write(".gitignore", IGNORED)
    say(frozen, "good")
    frozen.configure(systems={"live": {"python": "feature:reply"}}, release={"system": "live"})
    commit(frozen.root.parent)
    return frozen


def test_an_untouched_system_passes_with_no_call_and_no_record(committed):
    committed.write("README.md", "Nothing that the system reads.")
    result = committed.json(*AT_HEAD, "--junit", "junit.xml", "--markdown", "verdict.md")
    assert (result["verdict"], result["calls"]["system"]) == ("promote", 0)
    assert "is the same system as at the commit" in (committed.root / "verdict.md").read_text()
    assert not committed.project.store.names("decisions")


def test_an_unknown_ref_and_a_folder_outside_git_are_named(committed, tmp_path_factory):
    for ref in ("nowhere", "--all", "HEAD\nHEAD", ""):
        assert "has no commit" in committed.error("gate", "live", "--baseline", f"git:{ref}")
    assert "in a git repository" in committed.copy_to(tmp_path_factory.mktemp("plain")).error(*AT_HEAD)


@pytest.mark.outside
def test_a_drop_from_the_commit_blocks_and_what_the_working_tree_stored_is_reused(committed):
    stored = committed.json("score", "live")
    say(committed, "bad")
    assert committed.json(*AT_HEAD, "--dry-run")["calls"]["system"] == 70
    result = committed.json(*AT_HEAD, "--html", "report.html", status=1)
    assert (result["baseline"]["system_id"], result["calls"]["system"]) == (stored["system"]["system_id"], 70)


@pytest.mark.outside
def test_the_commit_answers_the_rounds_from_its_own_code_within_the_spending_limit(committed, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("temporary")
    say(committed, "good, new")
    stopped = committed.shell(*AT_HEAD, "--max-cost", "1", env=os.environ | {"TMPDIR": str(temporary)})
    assert "spending limit of $1, with $1 spent" in stopped.err
    assert len({line.split()[-1] for line in stopped.err.splitlines() if line.startswith("answering")}) == 2
    assert not list(temporary.glob("evalpipe-commit-*"))
    result = api.gate("live", baseline="git:HEAD", delta=0.03, project=committed.root).details
    assert (result["verdict"], result["reserve_items"] > 0) == ("promote", True)
    texts = committed.project.store.read("outputs", result["baseline"]["system_id"])["output"]
    assert len(texts) == 70 + result["reserve_items"]
    assert [attempt["dirty"] for attempt in committed.json("history", "live")["attempts"]] == [True, False]
    assert all(text.startswith("good reply") for text in texts)
    assert committed.json(*AT_HEAD, "--delta", "0.03")["calls"]["system"] == 0


@pytest.mark.outside
def test_a_commit_that_cannot_answer_sets_no_low_bar(folder):
    folder.write("cases.csv", "input,reference\n" + "".join(f"question {number},yes\n" for number in range(10)))
    folder.configure(
        cases={"path": "cases.csv"}, rubric={"right": {"check": "equals"}}, systems={"live": {"python": "app:reply"}}
    )
    folder.write("app.py", "def reply(item):\n    import since_uninstalled\n")
    commit(folder.root)
    folder.write("app.py", "def reply(item):\n    return 'yes' if item.input[-1] < '5' else 'no'\n")
    assert folder.json(*AT_HEAD, "--html", "report.html", status=3)["verdict"] == "inconclusive"


@pytest.mark.outside
def test_every_candidate_of_a_choice_meets_the_same_commit(committed):
    say(committed, "bad")
    committed.configure(systems={"live": {"python": "feature:reply"}, "new": {"python": "app:good"}})
    choice = committed.json("choose", "live", "new", "--baseline", "git:HEAD", "--by", "latency")
    assert choice["chosen"] == "new"
    assert len(committed.sql("select distinct baseline_id from decisions")) == 1


@pytest.mark.outside
def test_what_a_commit_lacks_is_named(committed, tmp_path_factory):
    top, clone = committed.root.parent, tmp_path_factory.mktemp("clone")
    committed.configure(systems={"live": {"python": "feature:reply"}, "new": {"python": "app:good"}})
    assert 'has no system "new"' in committed.error("gate", "new", "--baseline", "git:HEAD")
    assert "has no moved/evalpipe.yaml" in committed.copy_to(top / "moved").error(*AT_HEAD)
    committed.write("built.txt", "good")
    committed.write("wording.py", "OPENING = open('built.txt').read()\n")
    commit(top)
    assert "reads project/built.txt, which git ignores" in committed.error(*AT_HEAD)
    git(top, "clone", "--depth=1", top.as_uri(), str(clone))
    shallow = committed.copy_to(clone / "project")
    assert "fetch --unshallow" in shallow.error("gate", "live", "--baseline", "git:HEAD~1")


@pytest.mark.outside
def test_a_change_in_another_package_is_never_passed_as_the_same_system(committed, monkeypatch):
    source = Folder(committed.root.parent / "src")
    (committed.root / "wording.py").unlink()
    source.write("wording.py", "import pathlib\nOPENING = (pathlib.Path(__file__).parent / 'word.txt').read_text()\n")
    source.write("word.txt", "good")
    monkeypatch.setenv("PYTHONPATH", f"{source.root}{os.pathsep}{os.environ.get('PYTHONPATH', '')}")
    commit(source.root.parent)
    for name in ("word.txt", "wording.py"):
        source.write(name, "OPENING = 'bad'")
        assert f"may use src/{name}," in committed.json(*AT_HEAD, status=3)["reasons"][0]["message"]

    say(source, "good")
    committed.configure(systems={"live": {"python": "feature:reply", "version": "${GIT_SHA}"}})
    commit(source.root.parent)
    say(source, "bad")
    monkeypatch.setenv("GIT_SHA", "the next commit")
    assert committed.shell(*AT_HEAD, "--json").json["verdict"] == "block"


@pytest.mark.outside
def test_a_changed_snapshot_outside_the_project_is_not_passed_either(committed):
    committed.configure(systems={"live": {"python": "feature:reply", "retrieval_snapshot": "../index"}})
    committed.write("../index/pages.txt", "old")
    commit(committed.root.parent)
    committed.write("../index/pages.txt", "new")
    assert "may use index/pages.txt" in committed.json(*AT_HEAD, status=3)["reasons"][0]["message"]


@pytest.mark.outside
def test_a_url_that_serves_todays_code_is_not_asked_for_the_commit(committed, monkeypatch):
    with Endpoint("bad reply") as endpoint:
        committed.configure(systems={"live": {"http": {"url": endpoint.url}}})
        commit(committed.root.parent)
        assert "has no version" in committed.json(*AT_HEAD, status=3)["reasons"][0]["message"]
        committed.configure(systems={"live": {"http": {"url": endpoint.url}, "version": "${GIT_SHA}"}})
        commit(committed.root.parent)
        monkeypatch.setenv("GIT_SHA", "the next commit")
        committed.json(*AT_HEAD, status=3)
        assert len(endpoint.requests) == 70

        endpoint.script = "good reply"
        monkeypatch.setenv("GIT_SHA", git(committed.root, "rev-parse", "HEAD").strip())
        committed.json("check", "live")
        assert "has the same URL" in committed.json(*AT_HEAD, status=3)["reasons"][0]["message"]
        monkeypatch.setenv("GIT_SHA", "the next commit")
        assert committed.json(*AT_HEAD, status=1)["calls"]["system"] == 0


@pytest.mark.outside
@pytest.mark.parametrize("way", ["tag", "recorded commit", "sensor", "another system", "other libraries"])
def test_the_first_release_after_a_rotation_gets_a_verdict(committed, way, monkeypatch):
    top = committed.root.parent
    committed.configure(task_set={"size": 100, "strata": ["language"], "reserve": 0})
    committed.write(".env", "STYLE=plain\n")
    committed.write("feature.py", f"import dotenv\ndotenv.dotenv_values('.env')\n{FEATURE}")
    commit(top, *([] if way == "recorded commit" else ["v1"]))
    if way == "another system":
        say(committed, "good, but never committed")
    if way == "sensor":
        assert launch(committed, "release_at_tag", config=config_for("v1"))[0].success
    else:
        committed.json("gate", "live", "--release", "v1")
    committed.write("logs/second.jsonl", drafter.requests(start=400))
    committed.json("rotate")
    say(committed, "good, new")
    commit(top, "v2")
    if way == "other libraries":
        monkeypatch.setenv("SHOP_BASE_URL", "http://shop.invalid")
    if way == "sensor":
        say(committed, "bad")
        assert launch(committed, "release_at_tag", config=config_for("v2"))[0].success
    else:
        ran = committed.shell("gate", "live", "--release", "v2")
        assert ran.status == (3 if way == "another system" else 0), ran.out + ran.err
        sealed = committed.project.sealed_store.read("items")["input"]
        assert len(sealed)
        assert not [text for text in sealed if f"answering {text.strip(chr(34))} in" in ran.err]
