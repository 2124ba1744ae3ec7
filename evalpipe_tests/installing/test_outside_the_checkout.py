"""What a user gets from a package index or a git URL: nothing of the checkout, and the newest versions in bounds."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from evalpipe_tests.folders import Folder
from evalpipe_tests.served_ui import ServedUi, eventually
from evalpipe_tests.services import program

pytestmark = pytest.mark.outside
ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]
    return done.stdout


def interpreter(version, folder):
    """uv looks on PATH and at its own, and is kept from downloading one."""
    if found := sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python")):
        return found[-1]
    return run(program("uv"), "python", "find", "--system", "--no-python-downloads", version, cwd=folder).strip()


def wheel(folder):
    """Built from the source archive, so that a file which that lacks is missed too."""
    run(program("uv"), "build", "--out-dir", folder / "dist", ROOT, cwd=folder)
    [built] = folder.glob("dist/*.whl")
    return built


def git_url(folder):
    return f"evalpipe @ git+{ROOT.as_uri()}"


@pytest.mark.parametrize(
    ("source", "version"), [(wheel, "3.11"), (wheel, "3.13"), (git_url, "3.11"), (git_url, "3.13")]
)
def test_an_installed_evalpipe_runs_the_demo_and_the_ui(source, version, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PYTHON", "VIRTUAL_ENV"))]:
        monkeypatch.delenv(name)
    venv = tmp_path / "venv"
    run(program("uv"), "venv", "--python", interpreter(version, tmp_path), venv, cwd=tmp_path)
    run(program("uv"), "pip", "install", "--python", venv, source(tmp_path), cwd=tmp_path)
    monkeypatch.chdir(tmp_path)

    steps = json.loads(run(venv / "bin/evalpipe", "demo", "demo", "--json", cwd=tmp_path))["steps"]
    assert {"promote", "block"} <= {step["result"].get("verdict") for step in steps}
    for command in ("verify", "report", "init --ci github"):
        run(venv / "bin/evalpipe", *command.split(), cwd=tmp_path / "demo")
    with ServedUi(Folder(tmp_path / "demo"), venv / "bin/python") as ui:
        eventually(ui.answers)
        assert eventually(lambda: ui.asset("decisions", "assetMaterializations { runId }"))["assetMaterializations"]
        assert ui.stop() == 0
    assert "Traceback" not in ui.log.read_text()
    shutil.rmtree(venv)
