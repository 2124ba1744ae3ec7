import json
import os
import sys
from dataclasses import replace

import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError
from evalpipe.tasksets.item import Item
from evalpipe_tests.calling import items, local_bytes, model_at, run, system_in
from evalpipe_tests.endpoint import Endpoint, Reply

ITEM = Item("i0", "$(echo hi); `x`", context=["doc"], reference="the answer", attributes={"tone": "warm"})
SEEN = {"id": "i0", "input": ITEM.input, "context": ["doc"], "attributes": {"tone": "warm"}, "tone": "warm"}
SEEN["evaluation"] = True


def function(folder, source, **more):
    return system_in(folder, {"app.py": source}, python="app:reply", version="1", **more)


def script(folder, source, **more):
    return system_in(folder, {"draft.sh": source}, command="sh draft.sh", version="1", **more)


def test_a_function_and_a_command_see_the_same_item_without_its_reference(tmp_path):
    (called,) = run(function(tmp_path, "def reply(item): return [item, item.tone, item.attributes.tone]"), [ITEM])
    assert json.loads(called.text) == [SEEN, "warm", "warm"]
    assert json.loads(run(script(tmp_path, "cat"), [ITEM])[0].text) == SEEN


@pytest.mark.parametrize(
    ("returned", "text"),
    [
        ("'Hi'", "Hi"),
        ("{'output': 'Hi'}", "Hi"),
        ("{'output': {'a': 'é'}}", '{"a": "é"}'),
        ("{'output': 'Hi', 'tone': 'warm'}", '{"output": "Hi", "tone": "warm"}'),
        ("{'context': 'x'}", '{"context": "x"}'),
        ("""'{"output": "Hi"}'""", '{"output": "Hi"}'),
        ("False", "false"),
        ("0", "0"),
        ("None", None),
        ("'a\\udc00'", "a\ufffd"),
    ],
)
def test_what_a_function_returns_becomes_text(tmp_path, returned, text):
    (output,) = run(function(tmp_path, f"def reply(item): return {returned}"))
    assert (output.text, output.error, output.cost_usd) == (text, None, None)


def test_a_command_may_print_an_envelope_or_json_of_its_own(tmp_path):
    envelope = {"output": "Hi", "context": ["own"], "tool_calls": [{"name": "a"}], "cost_usd": 0.5}
    (output,) = run(script(tmp_path, f"echo '{json.dumps(envelope)}'"), call_usage=(call_usage := CallUsage()))
    assert [output.text, output.context, output.tool_calls, output.cost_usd] == list(envelope.values())
    assert call_usage == CallUsage(system=1, cost_usd=0.5)
    assert run(script(tmp_path, """echo '{"output":1,  "ok":true}'"""))[0].text == '{"output":1,  "ok":true}'


@pytest.mark.parametrize("keyword", ["def", "async def"])
@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("raise ValueError('no')", "ValueError: no"),
        ("raise TimeoutError('upstream')", "TimeoutError: upstream"),
        ("raise SystemExit(0)", "SystemExit: 0"),
        ("return item.reference", 'the item has no "reference"'),
        ("return object()", "neither text nor JSON"),
        ("return {'output': 'Hi', 'cost_usd': float('nan')}", "cost_usd is not a number"),
    ],
)
def test_a_functions_failure_is_an_output_and_is_not_asked_for_again(tmp_path, keyword, body, error):
    project = function(tmp_path, f"{keyword} reply(item): {body}")
    first, again = run(project, call_usage=(call_usage := CallUsage())), run(project, call_usage=call_usage)
    assert error in first[0].error
    assert (again, call_usage.system, call_usage.reused) == (first, 1, 1)


def test_a_coroutine_that_blocks_times_out_and_later_ones_are_not_blamed(tmp_path):
    source = "import time\nasync def reply(item):\n    time.sleep(3600 * (item.id == 'i0'))\n    return 'Hi'"
    project = function(tmp_path, source, timeout_s=0.3)
    assert "no answer within" in run(project)[0].error
    assert run(project, items(2))[1].text == "Hi"


def test_coroutines_keep_one_loop_from_run_to_run(tmp_path):
    project = function(tmp_path, "import asyncio\nasync def reply(item): return hex(id(asyncio.get_running_loop()))")
    assert run(project)[0].text == run(project, repeat=1)[0].text


def test_a_commands_failure_is_an_output(tmp_path):
    (output,) = run(script(tmp_path, "echo partial; echo 'out of memory' >&2; exit 3"))
    assert (output.text, output.error) == (None, "exit status 3: out of memory")


def test_a_command_that_times_out_is_ended_with_its_children(tmp_path):
    os.mkfifo(tmp_path / "held")
    reader = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    (output,) = run(script(tmp_path, "(echo up; sleep 3600) > held & wait", timeout_s=0.5))
    assert "no answer within 0.5 s" in output.error
    assert (os.read(reader, 10), os.read(reader, 10)) == (b"up\n", b"")
    os.close(reader)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"python": "ap:reply"}, 'no module "ap"'),
        ({"python": "app:replay"}, "Did you mean reply"),
        ({"python": "broken:reply"}, "importing broken raised ModuleNotFoundError"),
        ({"python": "json:reply"}, 'another module is already called "json"'),
        ({"command": "./absent --json"}, '"./absent" cannot be run'),
        ({"command": "echo 'open"}, "a quote is never closed"),
    ],
)
def test_a_system_that_cannot_start_is_no_finding(tmp_path, config, message):
    files = {"app.py": "def reply(item): ...", "broken.py": "import not_installed", "json.py": "def reply(item): ..."}
    with pytest.raises(EvalpipeError, match=message):
        run(system_in(tmp_path, files, version="1", **config))
    assert not any(b"error" in file.read_bytes() for file in tmp_path.glob(".evalpipe/*"))


def test_each_project_runs_its_own_code_as_it_is_now(tmp_path):
    def answer(folder, word, version):
        source = "def reply(item):\n    from app import words\n    return words.WORD"
        files = {"app/__init__.py": "", "app/drafts.py": source, "app/words.py": f"WORD = '{word}'"}
        return run(system_in(tmp_path / folder, files, python="app.drafts:reply", version=version))[0].text

    path = list(sys.path)
    assert [answer("a", "one", "1"), answer("b", "two", "1"), answer("b", "six", "2")] == ["one", "two", "six"]
    assert sys.path == path


def test_a_function_can_change_neither_the_item_nor_standard_output(tmp_path, capsys):
    item = replace(ITEM, input=[{"role": "user", "content": "Hi"}])
    run(function(tmp_path, "def reply(item):\n    print('noise')\n    item.input.clear()"), [item])
    assert len(item.input) == 1
    assert capsys.readouterr() == ("", "noise\n")


def test_personal_data_and_keys_reach_neither_the_output_nor_the_journal(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "plain words make a passphrase")
    source = """
        import os
        def reply(item):
            if item.id == "i1":
                raise ValueError("bo@mail.test " + os.environ["SERVICE_TOKEN"])
            return {"output": "Ask ada@mail.test", "context": "cy@mail.test"}
    """
    project = function(tmp_path, source)
    answered, failed = run(project, items(2))
    assert (answered.text, answered.context) == ("Ask Email-001", "Email-002")
    assert [leak.pseudonym for leak in answered.leaks] == ["Email-001"]
    assert (failed.error, failed.leaks) == ("ValueError: Email-001 [secret]", ())
    assert run(project, items(2)) == [answered, failed]
    assert b"mail.test" not in local_bytes(project)
    assert b"passphrase" not in local_bytes(project)


def test_post_processing_mends_falls_back_or_fails(tmp_path):
    source = """
        def fix(text, item):
            assert text != "bad", "invalid"
            return text.upper() or f"Sorry, {item.id}"
    """
    replies = {"question 0": "good", "question 1": Reply(None), "question 2": "bad"}
    with Endpoint(lambda request: replies[request.text]) as endpoint:
        project = system_in(tmp_path, {"app.py": source}, **model_at(endpoint, post_processing="app:fix"))
        outputs = run(project, items(3))
    assert [(output.text, output.error) for output in outputs] == [
        ("GOOD", None),
        ("Sorry, i1", None),
        ("bad", "post_processing: AssertionError: invalid"),
    ]
