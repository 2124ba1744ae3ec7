import json

import pytest

from evalpipe_tests import viewing


@pytest.fixture(scope="package")
def past(frozen_once, tmp_path_factory):
    """It is not to be changed."""
    return viewing.with_a_past(frozen_once.copy_to(tmp_path_factory.mktemp("past")))


@pytest.fixture
def project(past, tmp_path):
    return past.copy_to(tmp_path / "project")


@pytest.fixture
def serve():
    """serve(folder, *arguments) starts `evalpipe view`, and gives its process and its link."""
    started = []

    def start(folder, *arguments, **options):
        started.append(process := folder.start("view", "--port", "0", "--json", *arguments, **options))
        said = json.loads(process.stdout.readline())
        assert "link" in said, said
        return process, said["link"]

    yield start
    for process in started:
        process.kill()
        process.communicate()
