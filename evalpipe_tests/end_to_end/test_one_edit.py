import pytest

from evalpipe_tests.benchmarks.one_edit import edit_one, questions, write_project
from evalpipe_tests.endpoint import Endpoint, Reply


@pytest.mark.outside
def test_an_edit_of_one_case_among_200_makes_one_call(folder):
    with Endpoint(Reply("42")) as endpoint:
        write_project(folder, cases := questions(200), endpoint.openai)
        folder.json("score", "v1")
        edit_one(folder, cases, 7)
        scored = folder.json("score", "v1")
        assert (scored["items"], scored["calls"]["system"], len(endpoint.requests)) == (200, 1, 201)
        assert scored["cells"][0]["score"] == 1
