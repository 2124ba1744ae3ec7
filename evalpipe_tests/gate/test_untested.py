"""What a verdict does not rest on: the items in a system's code, and the tools that no step calls."""

from evalpipe.gate import untested_tools
from evalpipe.gate.run import contamination
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.run import task_sets

ASKED = {
    "string": "my card was declined at the station this morning",
    "prompt": "how long does a transfer to another country take",
    "docstring": "please close the account that I opened last year",
    "help": "what do I do when the app will not start",
}


def test_examples_in_code_and_in_its_prompts_are_found_and_its_other_texts_are_not(frozen):
    source = f'"""{ASKED["docstring"]}"""\nEXAMPLES = ["{ASKED["string"]}"]\n'
    frozen.write("shots.py", f"{source}def reply(item): return open('prompts/a.md').read() + open('help.md').read()")
    frozen.write("prompts/a.md", f"User: {ASKED['prompt']}")
    frozen.write("help.md", ASKED["help"])
    frozen.configure(systems={"v2": {"python": "shots:reply"}})
    task_set = task_sets.load(frozen.project).narrowed_to([Item(name, text) for name, text in ASKED.items()])
    found = contamination.find(trial_of(task_set, "v2"), [])
    assert {item.item_id: item.source for item in found} == {"string": "shots.py", "prompt": "prompts/a.md"}


def test_a_tool_that_is_offered_and_that_no_step_calls_is_named():
    tools = [{"type": "function", "function": {"name": name}} for name in ("find", "refund")]

    def step(name):
        call = {"function": {"name": name, "arguments": "{}"}}
        return Item(name, "Hi", reference={"role": "assistant", "tool_calls": [call]}, tools=tools)

    [note] = untested_tools.notes([step("find")])
    assert "calls refund, which" in note
    assert not list(untested_tools.notes([step("find"), step("refund")]))
    assert not list(untested_tools.notes([Item("turn", "Hi", tools=tools)]))
