import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from evalpipe.releases.run.workflow import FILE
from evalpipe_tests import drafter
from evalpipe_tests.documents import examples
from evalpipe_tests.folders import Folder

TAG = "v1$(touch${IFS}ran);'\"`id`"
BUCKETS = {"store": "s3://evals/drafts", "sealed_store": "s3://evals-sealed/drafts"}
IDENTITY = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def steps_of(top):
    workflow = yaml.safe_load((top / FILE).read_text("utf-8"))
    return workflow["env"], {step.get("name"): step for step in workflow["jobs"]["gate"]["steps"]}


def bash(script, folder, **variables):
    """As GitHub runs a step."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | IDENTITY | {"PATH": path, "GIT_CONFIG_GLOBAL": os.devnull} | variables
    return subprocess.run(["bash", "-e", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture
def nested(tmp_path):
    """A project in a folder of a repository, with all that the workflow varies by."""
    (tmp_path / ".git").mkdir()
    folder = drafter.write(
        Folder(tmp_path / "evals/my project"),
        sealed_store="../sealed",
        systems={"app": {"version": "${GIT_SHA}", "http": {"url": "http://localhost/${APP_TOKEN}"}}},
        judges={"j1": "anthropic/claude-sonnet-4-5"},
        release={"system": "app", "tags": "release/v?.*"},
    )
    folder.write("requirements.txt", "")
    return folder


def test_the_workflow_follows_the_project_and_is_never_written_over(nested, tmp_path):
    assert "secrets.EVALPIPE_SEALED_STORE_SSH_KEY" in nested.json("init", "--ci", "github")["settings"]
    shared, steps = steps_of(tmp_path)
    assert (shared["PROJECT"], shared["CANDIDATE"]) == ("evals/my project", "app")
    assert steps["Gate"]["env"] == {"GIT_SHA": "${{ github.sha }}"} | {
        name: f"${{{{ secrets.{name} }}}}" for name in ("EVALPIPE_KEY", "APP_TOKEN", "ANTHROPIC_API_KEY")
    }
    assert steps["Fetch the store"]["with"]["path"] == "evals/my project/store"
    assert steps["Fetch the sealed store"]["if"] == "github.ref_type == 'tag'"
    installed = shlex.split(steps["Install"]["run"])[4:]
    assert installed == ["evalpipe @ $EVALPIPE_SOURCE", "-r", "evals/my project/requirements.txt"]
    assert not [step for step in steps.values() if "${{" in step.get("run", "")]
    assert "exists already" in nested.error("init", "--ci", "github")


def test_a_store_in_a_bucket_is_not_fetched_and_only_a_tag_gets_the_key_to_the_sealed_one(folder):
    written = drafter.write(folder, **BUCKETS).json("init", "--ci", "github")
    steps = steps_of(folder.root)[1]
    assert (written["notes"], "Fetch the store" in steps) == ([], False)
    assert steps["Gate"]["env"]["AWS_ENDPOINT_URL"] == "${{ vars.AWS_ENDPOINT_URL }}"
    assert steps["Gate"]["env"]["AWS_ACCESS_KEY_ID"] == (
        "${{ github.ref_type == 'tag' && secrets.RELEASE_AWS_ACCESS_KEY_ID || secrets.AWS_ACCESS_KEY_ID }}"
    )
    assert "secrets.RELEASE_AWS_SECRET_ACCESS_KEY != ''" in steps["Check the settings"]["env"]["COMPLETE"]


def test_among_several_systems_none_is_guessed(frozen):
    assert frozen.json("init", "--ci", "github")["candidate"] is None
    check = steps_of(frozen.root)[1]["Check the settings"]
    assert "vars.EVALPIPE_CANDIDATE != ''" in check["env"]["COMPLETE"]
    assert [bash(check["run"], frozen.root, COMPLETE=said).returncode for said in ("true", "false")] == [0, 1]


@pytest.mark.outside
def test_a_runner_set_up_as_documented_gates_a_tag_and_keeps_the_record(frozen, tmp_path):
    frozen.configure(systems={"v2": {"python": "app:good", "version": "1"}})
    gate, _, init, share_store = examples("ci.md", "sh")
    frozen.json(*shlex.split(init)[1:])
    remote, runner = (
        tmp_path / "store.git",
        frozen.copy_to(tmp_path / "runner", ["logs", "store", ".evalpipe", "*.key"]),
    )
    script = f'git init --bare --initial-branch main "$STORE_URL"\n{share_store}git clone "$STORE_URL" ../runner/store'
    assert bash(script, frozen.root, STORE_URL=str(remote)).returncode == 0
    shared, steps = steps_of(runner.root)
    given = shared | {"GITHUB_REF_TYPE": "tag", "GITHUB_REF_NAME": TAG, "RUNNER_TEMP": str(tmp_path)}
    ran = bash(steps["Gate"]["run"], runner.root, **given, EVALPIPE_KEY=(frozen.root / "evalpipe.key").read_text())
    assert ran.returncode == 0, ran.stderr

    # Meanwhile the same system is gated elsewhere, and that record is pushed first.
    frozen.json(*shlex.split(gate)[1:])
    assert 'failures="0" errors="0"' in (frozen.root / "out/junit.xml").read_text()
    for folder in (frozen, runner):
        kept = bash(steps["Keep the store"]["run"], folder.root / "store")
        assert kept.returncode == 0, kept.stderr
    assert bash("git pull", frozen.root / "store").returncode == 0
    assert frozen.sql("select tag from sealed_openings") == [{"tag": TAG}]
    assert frozen.sql("select count(*) as made from decisions") == [{"made": 2}]
    assert not (runner.root / "ran").exists()


@pytest.mark.outside
def test_actionlint_passes_the_workflow(nested, frozen_once, tmp_path_factory):
    assert shutil.which("actionlint"), "actionlint is not on PATH. conda-forge has it"
    plain = frozen_once.copy_to(tmp_path_factory.mktemp("plain"))
    for folder in (nested, plain, drafter.write(Folder(tmp_path_factory.mktemp("team")), **BUCKETS)):
        file = folder.json("init", "--ci", "github")["workflow"]
        linted = subprocess.run(["actionlint", "-"], input=Path(file).read_text(), capture_output=True, text=True)
        assert linted.returncode == 0, linted.stdout + linted.stderr
