"""A week of one prompt: six edits, a pin, a pull request, a tag, a rotation and another tag."""

import json
from collections import Counter

import pytest

from evalpipe_tests import drafter
from evalpipe_tests.endpoint import Endpoint
from evalpipe_tests.repositories import commit


def model(request):
    prompt, question = (message["content"] for message in request.body["messages"])
    return f"{'bad' if 'curt' in prompt else 'good'} reply to {question} ({prompt})"


@pytest.mark.outside
def test_each_step_of_a_week_gets_its_verdict_and_no_call_is_paid_for_twice(folder):
    def gate(prompt, *options, status=0):
        folder.write("prompt.txt", prompt)
        return folder.json("gate", "live", *options, status=status)

    with Endpoint(model) as endpoint:
        live = {"model": "openai/drafter", "api_base": endpoint.openai, "prompt": "prompt.txt"}
        drafter.write(folder, systems={"live": live}, cases="cases.jsonl", release={"system": "live"})
        folder.write("cases.jsonl", [{"input": "a case of our own", "language": "en"}])
        folder.write(".gitignore", "evalpipe.key\n__pycache__/\n")
        folder.write("prompt.txt", "Be kind.")
        folder.json("freeze")
        folder.json("score", "live")
        commit(folder.root)

        for prompt in ("Be warm.", "Be warm and brief.", "Be brief."):
            assert gate(prompt, "--baseline", "previous")["verdict"] == "promote"
        worse = gate("Be curt.", "--baseline", "previous", status=1)
        fallen = next(fall["item_id"] for fall in worse["falls"][0]["items"] if fall["subset"] == "rotating")
        assert gate("Be clear.", "--baseline", "previous")["cells"][0]["change"] == 1
        assert gate("Be clear and kind.", "--baseline", "previous")["verdict"] == "promote"
        assert len(folder.json("history", "live")["attempts"]) == 7

        folder.json("pin", fallen, "--note", "It was curt here.")
        pull_request = gate("Be clear and kind.", "--baseline", "git:HEAD")
        assert (pull_request["cases"]["total"], pull_request["cases"]["broke"]) == (2, [])
        commit(folder.root, "v1")
        first = gate("Be clear and kind.", "--release", "v1", "--baseline", "git:HEAD~1")

        folder.write("logs/second.jsonl", drafter.requests(start=400))
        folder.json("rotate")
        folder.write("prompt.txt", "Be clear, kind and brief.")
        commit(folder.root, "v2")
        second = gate("Be clear, kind and brief.", "--release", "v2")
        assert (second["task_set"], second["cases"]["total"]) == ("v2", 2)
        assert second["baseline"]["system_id"] == first["candidate"]["system_id"]

    asked = Counter(json.dumps(request.body["messages"]) for request in endpoint.requests)
    assert [messages for messages, times in asked.items() if times > 1] == []
