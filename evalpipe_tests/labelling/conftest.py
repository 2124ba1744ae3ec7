import json

import pytest

from evalpipe_tests import rating
from evalpipe_tests.folders import Folder


@pytest.fixture(scope="package")
def gated_once(tmp_path_factory):
    folder = rating.write(Folder(tmp_path_factory.mktemp("gated")))
    folder.configure(gate={"judge": "picky", "second_judge": "label"})
    folder.json("freeze")
    folder.json("gate", "good", status=3)
    return folder


@pytest.fixture
def project(gated_once, tmp_path):
    """A panel has judged `good` and `logged`, and differs on the good replies that end in 0."""
    return gated_once.copy_to(tmp_path / "project")


@pytest.fixture
def serve():
    """serve(folder, *arguments) starts `evalpipe label`, and gives its process and each rater's link."""
    started = []

    def start(folder, *arguments, port=0):
        started.append(process := folder.start("label", "--port", str(port), "--json", *arguments))
        said = json.loads(process.stdout.readline())
        assert "links" in said, said
        return process, said["links"]

    yield start
    for process in started:
        process.kill()
        process.communicate()
