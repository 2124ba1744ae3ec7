"""Stored outputs are not reused under another version of a package, or with a library sent to another server."""

import os
import shutil
from itertools import count

import pytest

from evalpipe.judging.run.judges import resolve_judge
from evalpipe.systems.attempts import is_another_start, is_asked_again
from evalpipe.systems.run import outputs
from evalpipe.systems.system import resolve_system
from evalpipe_tests import drafter


@pytest.fixture
def install(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    site.mkdir()
    monkeypatch.syspath_prepend(site)

    def installed(name, version, file):
        for old in site.glob(f"{name}-*"):
            shutil.rmtree(old)
        (about := site / f"{name}-{version}.dist-info").mkdir()
        (about / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        (about / "RECORD").write_text(f"{file},,\n")
        os.utime(site, ns=(0, next(clock)))

    clock = count()
    return installed


def first_run(folder, name):
    system = resolve_system(folder.project, name)
    outputs.register(folder.project, system)
    return system


@pytest.mark.parametrize("kind", [{"python": "feature:reply"}, {"command": "python feature.py"}])
def test_an_upgrade_of_an_imported_package_gives_a_new_id_and_no_other_does(folder, install, kind):
    folder.write("feature.py", "from cloud import chat\ndef reply(item): ...")
    folder.configure(systems={"v1": kind})
    not_installed = resolve_system(folder.project, "v1")
    install("cloud_chat", "1.0", "cloud/chat/__init__.py")
    install("cloud_storage", "1.0", "cloud/storage/__init__.py")
    first = first_run(folder, "v1")
    assert first == not_installed

    install("cloud_storage", "2.0", "cloud/storage/__init__.py")
    install("cloud_chat", "1.0+cpu", "cloud/chat/__init__.py")
    assert first_run(folder, "v1") == first

    install("cloud_chat", "2.0", "cloud/chat/__init__.py")
    upgraded = first_run(folder, "v1")
    assert upgraded.elements["model"].endswith(" under cloud_chat==2.0")
    assert upgraded == resolve_system(folder.project, "v1") != first
    assert is_another_start(first, upgraded)
    assert not is_asked_again(first, upgraded)

    install("cloud_chat", "1.0", "cloud/chat/__init__.py")
    assert resolve_system(folder.project, "v1") == first


def test_another_endpoint_gives_a_new_id_to_code_that_imports_a_library(folder, install, monkeypatch):
    install("sdk", "1.0", "sdk.py")
    folder.write("feature.py", "import sdk\ndef reply(item): ...")
    folder.write("plain.py", "import json\ndef reply(item): ...")
    folder.configure(systems={name: {"python": f"{name}:reply"} for name in ("feature", "plain")})
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    feature, plain = first_run(folder, "feature"), first_run(folder, "plain")
    ids = {feature.system_id}
    for address in ("http://one.invalid/v1", "http://two.invalid/v1", "http://me:password@two.invalid/v1"):
        monkeypatch.setenv("OPENAI_BASE_URL", address)
        ids.add(first_run(folder, "feature").system_id)
    assert len(ids) == 3
    assert first_run(folder, "plain") == plain
    assert "invalid" not in str(folder.project.store.read("systems").to_dicts())


@pytest.mark.parametrize("tone", [drafter.TONE, drafter.TONE | {"python": "grading:label"}])
def test_scores_from_before_an_upgrade_are_not_paired_with_later_ones(folder, install, tone):
    folder.write("grading.py", "import metric\ndef label(item, output, dimension=None): ...")
    folder.configure(rubric={"tone": tone}, judges={"j1": {"python": "grading:label"}})
    versions = []
    for version in ("1.0", "2.0", "1.0"):
        install("metric", version, "metric.py")
        versions.append(resolve_judge(folder.project, None).version)
    assert versions[0] == versions[2] != versions[1]
