import os
import shutil
import sys
from importlib.machinery import PathFinder

import pytest

from evalpipe.calls.modules import source_file
from evalpipe.errors import EvalpipeError
from evalpipe.pipeline.tag_job import config_for
from evalpipe.releases.run import release_tags
from evalpipe.releases.run.tagged_project import project_at
from evalpipe_tests import drafter
from evalpipe_tests.launching import launch, tick
from evalpipe_tests.repositories import commit, git

ODD = "--upload-pack=$(touch${IFS}x);`y`/v"


def requested(folder):
    return [
        request.run_config["ops"]["gate_at_tag"]["config"]["tag"] for request in tick(folder, "new_tags").run_requests
    ]


def waiting(folder):
    return [tag.name for tag in release_tags.waiting(folder.project)]


@pytest.mark.outside
def test_a_new_tag_is_gated_once_as_it_was_committed(frozen):
    repository = frozen.root.parent
    live = {"python": "app:bad_in_turkish", "version": "${GIT_TAG} ${GIT_SHA}"}
    frozen.configure(systems={"live": live}, release={"system": "live", "tags": "*v*"}, checks=["no_refusal"])
    frozen.write(".gitattributes", "app.py export-ignore\n")
    commit(repository, "v0")
    assert requested(frozen) == []

    sha = commit(repository, ODD, "other")
    frozen.write("app.py", drafter.APP + "\nbad_in_turkish = good\n")
    frozen.configure(checks=[])
    assert requested(frozen) == [ODD]
    result, _ = launch(frozen, "release_at_tag", config=config_for(ODD))
    assert not result.success
    [row] = frozen.sql("select verdict, tag, model, decision from decisions join systems on system_id = candidate_id")
    assert (row["verdict"], row["tag"]) == ("block", ODD)
    assert f"version {ODD} {sha}" in row["model"]
    assert "no_refusal" in row["decision"]
    assert git(repository, "status", "--short").split() == ["M", "project/app.py", "M", "project/evalpipe.yaml"]
    assert "GIT_TAG" not in os.environ

    shutil.rmtree(frozen.root / ".evalpipe")
    commit(repository, "v2")
    assert waiting(frozen) == ["v2"]
    assert frozen.sql("select tag from sealed_openings") == [{"tag": ODD}]


def test_old_tags_stay_shut_though_they_arrive_late_or_the_pattern_widens(frozen):
    frozen.configure(release={"system": "good"})
    commit(frozen.root)
    assert waiting(frozen) == []
    commit(frozen.root, "v1", "rc1")
    git(frozen.root, "tag", "--message", "old", "v0", GIT_COMMITTER_DATE="2020-01-01T00:00:00Z")
    git(frozen.root, "tag", "--message", "new", "v2")
    git(frozen.root, "tag", "v-of-a-file", "HEAD:app.py")
    assert waiting(frozen) == ["v1", "v2"]
    frozen.configure(release={"system": "good", "tags": "*"})
    assert waiting(frozen) == []


def test_a_tag_that_cannot_be_gated_says_why_and_is_not_tried_for_ever(frozen):
    frozen.configure(release={"system": "gone"})
    commit(frozen.root)
    release_tags.watch(frozen.project)
    commit(frozen.root, "v1")
    result, state = launch(frozen, "release_at_tag", config=config_for("v1"))
    assert not result.success
    assert 'no system "gone"' in str(state.error)
    assert waiting(frozen) == []
    assert "v1 (its run ended without one)" in tick(frozen, "new_tags").skip_message


def test_a_second_tag_of_a_released_system_is_compared_with_the_release_before_it(gated):
    answer = gated.json("gate", "good", "--release", "r1-final")
    assert (answer["verdict"], answer["baseline"]["name"], answer["calls"]["judge"]) == ("promote", "logged", 0)
    assert "the same system" in gated.error("gate", "good")


def test_an_editable_install_gives_the_tags_code_and_not_the_working_trees(frozen, monkeypatch):
    repository = frozen.root.parent

    class Installed:
        @staticmethod
        def find_spec(name, path, target=None):
            return PathFinder.find_spec(name, [str(repository / "hooked")])

    frozen.configure(release={"system": "good"})
    files = [frozen.write(f"../{name}/{name}_code.py", "tagged") for name in ("src", "hooked")]
    commit(repository, "v1")
    for file in files:
        file.write_text("edited")
    frozen.write("../hooked/uncommitted.py", "")
    monkeypatch.syspath_prepend(repository / "src")
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, Installed])
    with project_at(frozen.project, release_tags.named(frozen.project, "v1")) as project:
        assert [source_file(project.root, file.stem).read_text() for file in files] == ["tagged", "tagged"]
        with pytest.raises(EvalpipeError, match="not in the commit"):
            source_file(project.root, "uncommitted")
