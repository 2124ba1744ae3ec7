"""With `logs.turns: all`, each assistant turn is a request, and a conversation stays on one side of the seal."""

import json

import pytest

from evalpipe.systems.run.logged import draw_task_set
from evalpipe.tasksets.run import task_sets
from evalpipe.traffic.run import ingest, init
from evalpipe_tests import agents

TRAFFIC = "select request_id, attributes ->> 'step' as step, session_digest, latency_ms, failed from traffic order by 1"


def ingested(folder, rows, name="logs/a.jsonl", **logs):
    folder.write(name, rows)
    folder.configure(logs={"path": "logs/*.jsonl", "turns": "all"} | logs, task_set={"strata": ["step"]})
    ingest.run(folder.project)
    return folder.sql(TRAFFIC)


def as_calls(name, messages):
    """The conversation as a gateway logs it: one request for each call of the model."""
    return [
        {"id": f"{name}-{place}", "input": messages[:place], "output": turn, "latency_ms": place}
        for place, turn in enumerate(messages)
        if turn["role"] == "assistant"
    ]


def test_each_assistant_turn_is_an_item_with_its_history_as_input_and_itself_as_reference(folder):
    messages = agents.conversation(7, ["find_order"])
    traffic = ingested(folder, [{"id": "c", "input": messages, "latency_ms": 900}])
    assert [(row["request_id"], row["step"], row["latency_ms"]) for row in traffic] == [
        ("c#2", "find_order", None),
        ("c#4", "reply", None),
    ]
    call, reply = sorted(draw_task_set(folder.project, "v1", None).items, key=lambda item: item.request_id)
    assert (call.input, call.attributes) == (messages[:2], {"step": "find_order"})
    assert json.loads(call.reference["tool_calls"][0]["function"]["arguments"]) == {"order": 700}
    assert ([turn["role"] for turn in reply.input], reply.reference) == (
        ["system", "user", "assistant", "tool"],
        messages[4]["content"],
    )


@pytest.mark.outside
@pytest.mark.parametrize("cut", [0, 3, 11])
def test_a_conversation_that_was_logged_call_by_call_counts_each_step_once(folder, cut):
    conversations = {name: agents.conversation(number, ["find_order"] * 3) for number, name in enumerate("ab")}
    rows = [row for name, messages in conversations.items() for row in as_calls(name, messages)]
    if cut:
        ingested(folder, rows[:cut], "logs/earlier.jsonl")
    traffic = ingested(folder, rows[cut:])
    assert {row["request_id"]: row["latency_ms"] for row in traffic} == {
        f"{row['id']}#{row['latency_ms']}": row["latency_ms"] for row in rows
    }
    assert len({row["session_digest"] for row in traffic}) == 2
    assert len({(row["request_id"][0], row["session_digest"]) for row in traffic}) == 2


def test_conversations_that_open_alike_stay_apart_and_keep_their_openings(folder):
    opening = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "How can I help?"}]
    rows = [as_calls(f"c{number}", opening + agents.conversation(number, [])[1:]) for number in range(6)]
    traffic = ingested(folder, [*(row for calls in rows[:3] for row in calls), *(calls[-1] for calls in rows[3:])])
    assert len(traffic) == 12
    assert len({row["session_digest"] for row in traffic if row["request_id"].endswith("#3")}) == 6


def test_a_conversation_that_has_gone_on_adds_only_its_new_steps(folder):
    messages = agents.conversation(1, ["find_order", "refund"])
    ingested(folder, [{"id": "c", "input": messages[:5]}])
    traffic = ingested(folder, [{"id": "c", "input": messages}], "logs/b.jsonl")
    assert [row["request_id"] for row in traffic] == ["c#2", "c#4", "c#6", "c#8"]
    assert len({row["session_digest"] for row in traffic}) == 1


def test_only_the_turn_that_failed_is_a_failed_step(folder):
    traffic = ingested(folder, [{"id": "c", "input": agents.conversation(1, ["refund"])[:4], "error": "timeout"}])
    assert [(row["request_id"], row["failed"]) for row in traffic] == [("c#2", False), ("c#4", True)]


def test_a_trace_gives_a_step_for_each_call_of_its_model(folder):
    messages = agents.conversation(1, ["find_order"])
    calls = [
        {"id": row["id"], "trace_id": "t", "startTime": 1.8e9 + row["latency_ms"], "messages": row["input"]}
        | {"response": {"choices": [{"message": row["output"]}]}}
        for row in as_calls("c", messages)
    ]
    assert [row["step"] for row in ingested(folder, calls, format="litellm")] == ["find_order", "reply"]
    last = max(draw_task_set(folder.project, "v1", None).items, key=lambda item: item.request_id)
    assert json.loads(last.input[-1]["content"]) == json.loads(messages[3]["content"])


@pytest.mark.outside
@pytest.mark.parametrize("conversations", [3, 40])
def test_a_conversation_stays_on_one_side_of_the_seal_through_rotations(folder, conversations):
    rows = agents.logs(conversations, rounds=120 // conversations)
    ingested(folder, rows)
    folder.configure(task_set={"strata": ["step"], "size": 100, "rotate_fraction": 0.5})
    sides = {}
    for version in ("v1", "v2", "v3"):
        draw_task_set(folder.project, version, None)
        task_set = task_sets.load(folder.project, version, unsealed=True)
        for item in (*task_set.items, *task_set.reserve):
            sides.setdefault(item.request_id.partition("#")[0], set()).add(item.subset == "sealed")
        assert 20 <= len(task_set.sealed_ids) <= 45 < len(task_set.items) - len(task_set.sealed_ids)
        assert "step=close_account" in {item.stratum for item in task_set.items if item.subset == "rotating"}
    assert all(len(side) == 1 for side in sides.values())


@pytest.mark.outside
def test_forgetting_a_step_forgets_its_conversation_and_the_steps_that_are_logged_later(folder):
    rows = agents.logs(4, rounds=2)
    ingested(folder, [rows[0] | {"input": rows[0]["input"][:5]}, *rows[1:]])
    draw_task_set(folder.project, "v1", None)
    assert folder.json("forget", "c0#2")["not_found"] == 0
    traffic = ingested(folder, rows, "logs/b.jsonl")
    items = folder.sql("select request_id from items where subset != 'sealed'")
    assert {row["request_id"][:2] for row in traffic + items} == {"c1", "c2", "c3"}


@pytest.mark.outside
@pytest.mark.parametrize("forgotten", ["a-2", "a-4#4"])
def test_forgetting_one_call_forgets_the_linked_calls_and_keeps_out_those_that_continue_them(folder, forgotten):
    a, b = (as_calls(name, agents.conversation(number, ["find_order"] * 2)) for number, name in enumerate("ab"))
    ingested(folder, [*a[:2], *b[:2]])
    assert folder.json("forget", forgotten)["requests"] == 2
    traffic = ingested(folder, [*a[2:], *b[2:]], "logs/b.jsonl")
    assert [row["request_id"] for row in traffic] == ["b-2#2", "b-4#4", "b-6#6", "b-8#8"]
    folder.json("verify")


def test_forgetting_a_call_leaves_the_rest_of_a_session_that_the_logs_name(folder):
    rows = [row | {"session": "s"} for row in as_calls("a", agents.conversation(1, ["find_order"] * 2))]
    ingested(folder, rows[:2], fields={"session": "session"})
    folder.json("forget", "a-2")
    traffic = ingested(folder, rows[2:], "logs/b.jsonl", fields={"session": "session"})
    assert [row["request_id"] for row in traffic] == ["a-4#4"]


@pytest.mark.outside
@pytest.mark.parametrize(
    ("greeting", "before", "after"),
    [("Hello", 1, 1), ("What can you do for me today?", 2, 1), ("What can you do for me today?", 1, 3)],
)
def test_the_greeting_of_a_forgotten_conversation_keeps_no_other_out(folder, greeting, before, after):
    opening = [{"role": "user", "content": greeting}, {"role": "assistant", "content": "How can I help?"}]
    rows = [{"id": f"c{n}", "input": opening + agents.conversation(n, [])[1:]} for n in range(before + after)]
    ingested(folder, [*rows[:before], {"id": "other", "input": agents.conversation(9, [])}])
    folder.json("forget", "c0")
    traffic = ingested(folder, [*rows[before:], rows[0] | {"id": "again"}], "logs/b.jsonl")
    assert {row["request_id"].partition("#")[0] for row in traffic} == {"other", *(row["id"] for row in rows[1:])}


def test_init_proposes_steps_and_a_baseline_that_can_be_called_only_for_logs_with_tool_calls(folder):
    folder.write("logs/a.jsonl", agents.logs(10, rounds=2))
    init.run(folder.root, [])
    config = folder.project.config
    assert (config.logs.turns, config.task_set.strata, config.gate.baseline) == ("all", ["step"], "v1")
    assert config.systems["v1"].model
    (folder.root / "evalpipe.yaml").unlink()
    folder.write("logs/a.jsonl", [{"id": f"c{n}", "input": agents.conversation(n, [])} for n in range(10)])
    assert init.run(folder.root, []).proposal.turns == "last"


def test_a_clock_in_the_system_prompt_does_not_split_a_conversation(folder):
    rows = as_calls("a", agents.conversation(1, ["find_order"] * 2))
    timed = [row | {"input": [{"role": "system", "content": f"It is {row['id']}."}, *row["input"][1:]]} for row in rows]
    traffic = ingested(folder, timed)
    assert (len(traffic), len({row["session_digest"] for row in traffic})) == (4, 1)


def test_a_step_that_all_conversations_share_counts_once_in_each_and_is_open(folder):
    shared = agents.conversation(0, ["load_profile"])
    rows = [row for n in range(1, 41) for row in as_calls(f"c{n}", shared + agents.conversation(n, ["refund"])[1:])]
    assert len(ingested(folder, rows)) == len(rows)
    task_set = draw_task_set(folder.project, "v1", None)
    assert [row.open_items for row in task_set.strata if row.stratum == "step=load_profile"] == [1]


def test_without_steps_there_is_no_built_in_step(folder):
    folder.write("logs/a.jsonl", agents.logs(3, rounds=1))
    folder.configure(logs="logs/a.jsonl", task_set={"strata": ["step"]})
    assert "set logs.turns: all" in folder.error("ingest")
