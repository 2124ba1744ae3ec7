"""Media are sent as parts of their own where the user allows it, and are otherwise not even stored."""

import base64
import json
import random

import pytest

from evalpipe.conversations.media import Media
from evalpipe.conversations.sending_media import parts_of
from evalpipe.display.text import judged
from evalpipe.errors import EvalpipeError
from evalpipe.judging.case import Case
from evalpipe.judging.prompt import case_blocks
from evalpipe.systems.running import estimate_system
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run import task_sets
from evalpipe_tests.calling import TONE, judge, judge_in, model_at, run, system_in
from evalpipe_tests.endpoint import Endpoint, Reply, verdict

DATA = base64.b64encode(random.Random(0).randbytes(30_000)).decode()
PLACEHOLDER = Media("image", "image/png", DATA).placeholder
PART = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{DATA}"}}
ITEM = Item("i0", f"Is it broken?\n{PLACEHOLDER}", media={PLACEHOLDER: PART})
PARTS = [{"type": "text", "text": "Is it broken?"}, PART]


def stored(folder):
    return [row["media"] for row in folder.sql("select media from items")]


@pytest.mark.outside
def test_a_picture_is_stored_and_sent_only_while_it_is_allowed(folder, tmp_path_factory):
    folder.write("logs.jsonl", [{"id": "r1", "input": [{"role": "user", "content": PARTS}]}])
    with Endpoint() as endpoint:
        systems = {"v1": model_at(endpoint)}
        folder.configure(logs={"path": "logs.jsonl"}, task_set={"sealed_fraction": 0}, systems=systems)
        by_default = folder.copy_to(tmp_path_factory.mktemp("by_default"))
        by_default.json("freeze")
        folder.configure(privacy={"media": True})
        folder.json("freeze")
        assert (stored(by_default), DATA in str(stored(folder))) == ([None], True)
        ids = [resolve_system(folder.project, "v1").system_id]
        run(folder.project, task_sets.load(folder.project).items)
        folder.configure(privacy={"media": False})
        run(folder.project, task_sets.load(folder.project).items)
    assert [request.body["messages"][0]["content"] for request in endpoint.requests] == [PARTS, ITEM.input]
    assert resolve_system(folder.project, "v1").system_id not in ids
    folder.json("clean")
    assert stored(folder) == [None]


def test_a_judge_sees_it_inside_the_input_and_a_person_sees_the_placeholder(tmp_path):
    case = Case(ITEM, Output("Yes."), "tone", "v1")
    with Endpoint(verdict("held")) as endpoint:
        judge(judge_in(tmp_path, rubric={"tone": TONE}, **model_at(endpoint)), [case])
    before, picture, after = endpoint.requests[0].body["messages"][1]["content"]
    assert (before["text"], picture, after["text"][:8]) == ("<input>\nIs it broken?", PART, "</input>")
    assert judged(case)["input"] == ITEM.input


def test_an_item_that_was_stored_in_its_providers_spelling_shows_its_calls_and_no_bytes():
    turn = [{"type": "text", "text": "Looking."}, {"type": "tool_use", "id": "t", "name": "inspect", "input": {}}]
    item = Item("i0", [{"role": "user", "content": PARTS}, {"role": "assistant", "content": turn}])
    case = Case(item, Output("Yes."), "tone", "v1")
    for shown in (judged(case)["input"], case_blocks(case)):
        assert ("Looking." in shown, "inspect" in shown, DATA[:50] in shown) == (True, True, False)


def test_a_picture_in_a_result_is_shown_only_after_the_call(tmp_path):
    item = Item(
        "i0", "Look.", tool_results=[{"name": "look", "arguments": "{}", "result": PLACEHOLDER}], media=ITEM.media
    )
    with Endpoint([Reply(None, tool_calls={"look": {}}), "Seen."]) as endpoint:
        [output] = run(system_in(tmp_path, **model_at(endpoint, max_tool_rounds=1)), [item])
    assert DATA not in json.dumps(endpoint.requests[0].body) + repr(output)
    assert endpoint.requests[1].body["messages"][-1]["content"] == [{"type": "text", "text": PLACEHOLDER}, PART]
    code = "def answer(item): return [item.media, item.call_tool('look'), list(item.media)]"
    [output] = run(system_in(tmp_path, {"app.py": code}, python="app:answer", version="1"), [item])
    assert json.loads(output.text) == [None, PLACEHOLDER, [PLACEHOLDER]]


def test_its_bytes_are_in_no_prompt_error_or_token_count(tmp_path):
    with Endpoint([Reply(f"Cannot decode {PART}", status=400), "Hello."]) as endpoint:
        project = system_in(tmp_path, **model_at(endpoint, price={"input": 1e6, "output": 0}))
        assert 1000 < estimate_system(project, resolve_system(project, "v1"), [ITEM]).cost_usd < 1100
        assert "base64,[media]" in run(project, [ITEM])[0].error
        with pytest.raises(EvalpipeError, match='uses "media"'):
            run(system_in(tmp_path, {"p.txt": "{{ media }}"}, **model_at(endpoint, prompt="p.txt")), [ITEM])


def test_what_cannot_be_sent_stays_a_placeholder():
    media = {
        "sound": Media("audio", "audio/mpeg", "AAAA"),
        "paper": Media("file", "application/pdf", "AAAA"),
        "on the web": Media("image", url="https://shop.example/a.png"),
        "on a disk": Media("image", url="file:///a.png"),
        "at the provider": Media("file", file_id="file-1"),
    }
    assert parts_of(media) == {
        "sound": {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "mp3"}},
        "paper": {"type": "file", "file": {"filename": "file.pdf", "file_data": "data:application/pdf;base64,AAAA"}},
        "on the web": {"type": "image_url", "image_url": {"url": "https://shop.example/a.png"}},
    }
