"""A system that lists models or prompts stands for all their combinations."""

import pytest

from evalpipe.systems.system import resolve_system


def systems(folder, **written):
    folder.configure(systems=written)
    return folder.project.config.systems


def test_each_combination_is_a_system_with_the_shared_keys_and_its_entrys_own(folder):
    own = {"model": "ollama/llama3.1:8b", "price": {"input": 0, "output": 0}}
    listed = {"model": ["openai/gpt-4.1", own], "prompt": ["prompts/short.txt", "long.j2"], "retries": 1}
    expanded = systems(folder, trial=listed, plain={"model": "openai/gpt-4.1"})
    assert {name: (system.prompt, system.price is None, system.retries) for name, system in expanded.items()} == {
        "trial.gpt-4.1.short": ("prompts/short.txt", True, 1),
        "trial.gpt-4.1.long": ("long.j2", True, 1),
        "trial.llama3.1-8b.short": ("prompts/short.txt", False, 1),
        "trial.llama3.1-8b.long": ("long.j2", False, 1),
        "plain": (None, True, 3),
    }
    assert folder.project.config.members("trial") == list(expanded)[:4]


def test_a_name_does_not_depend_on_the_order_and_only_namesakes_keep_their_provider(folder):
    models = ["openai/gpt-4o", "azure/gpt-4o", "groq/llama"]
    names = ["t.openai-gpt-4o", "t.azure-gpt-4o", "t.llama"]
    assert list(systems(folder, t={"model": models})) == names
    assert list(systems(folder, t={"model": models[::-1]})) == names[::-1]


def test_a_combination_has_the_id_of_the_same_system_written_out(folder):
    systems(folder, t={"model": ["openai/a", "openai/b"]}, b={"model": "openai/b"})
    first, second, written_out = (resolve_system(folder.project, name).system_id for name in ("t.a", "t.b", "b"))
    assert first != second == written_out


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("model: []", "line 2 (systems.t): write each entry under model as a text"),
        ("model: [a, [b]]", "write each entry under model as a text"),
        ("model: [a, {price: 1}]", "as a mapping with `model:`"),
        ("model: [a, a]", "the model a is listed twice"),
        ("model: [a, b]\n    retrys: 1", 'line 4 (systems.t.retrys): unknown key "retrys"'),
        ("model: [a, {model: b, prise: 1}]", 'line 2 (systems.t): unknown key "prise"'),
        ("model: [a, b]\n  t.b: {model: c}", "it stands for t.b, and another system has that name"),
        ("python: app:f\n    prompt: [a.txt, b.txt]", "a python system is not told its prompt"),
    ],
)
def test_a_faulty_list_is_reported_at_its_line(folder, entry, said):
    folder.write("evalpipe.yaml", f"systems:\n  t:\n    {entry}\n")
    assert said in folder.error("check", "t")


@pytest.mark.parametrize("typed", ["gate t", "gate good --baseline t", "score t", "report t", "lineage t"])
def test_where_one_system_is_needed_the_lists_name_gives_its_members(frozen, typed):
    frozen.configure(systems={"t": {"model": ["openai/a", "openai/b"]}, "good": {"python": "app:good", "version": "1"}})
    assert "Name t.a or t.b; `evalpipe choose t` picks among them." in frozen.error(*typed.split())
