import pytest

from evalpipe.errors import EvalpipeError


def fault(folder, text):
    folder.write("evalpipe.yaml", text)
    with pytest.raises(EvalpipeError) as raised:
        _ = folder.project
    return str(raised.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("logs: a.csv\ntask_set:\n  size: 9\n  stratta: [a]\n", ["line 4", '"stratta"', "strata?"]),
        ("logz: a.csv\n", ["line 1", "logs?"]),
        ("logs:\n  path: a.csv\n  fields:\n    inptu: text\n", ["line 4", "input?"]),
        ("checks:\n  - no_pii\n  - no_refusl\n", ["line 3", "no_refusal?"]),
        ("checks:\n  - no_pii:\n      alow: [a]\n", ["line 3", "allow?"]),
        ("systems:\n  v1: {python: reply, version: 1}\n", ["line 2", "module:name"]),
        ("systems:\n  ../x: {model: m}\n", ["line 2", "cannot be a name"]),
        ("systems:\n  v1: {model: a}\n  v1: {model: b}\n", ["line 3", "twice"]),
        ("gate:\n  delta: 5\n", ["line 2", "auto, or a number from 0 to 1"]),
        ("gate:\n  p95_latency_ms: .nan\n", ["line 2"]),
        ("task_set:\n  size: many\n", ["line 2", "integer"]),
        ("rubric:\n  tone:\n    question: q\n    anchors: {ok: fine}\n", ["two anchors"]),
        ("logs:\n  path: a\n where: b\n", ["line 3", "not valid YAML"]),
        ("logs:\xa0\n  path: a\n", ["line 2", "no-break space"]),
        ("- logs\n", ["key: value"]),
    ],
)
def test_a_fault_names_its_line_and_its_fix(folder, text, words):
    message = fault(folder, text)
    assert all(word in message for word in words), message


def test_a_key_given_in_place_of_its_variable_is_not_echoed(folder):
    assert "sk-live" not in fault(folder, "judges:\n  j: {model: m, api_key_env: sk-live-1234}\n")


def test_words_that_yaml_would_turn_into_values_stay_text(folder):
    folder.write(
        "evalpipe.yaml",
        "\ufeffrubric:\r\n  safe:\r\n    question: q\r\n    anchors: {no: a, off: b, 1: c, yes: d}\r\n"
        "systems:\r\n  v1: {model: m, version: 1.10, decoding: {temperature: 0.30, stop: [no], n: 7, store: false}}\r\n"
        "gate: {require_qualified_judge: no}\r\n",
    )
    config = folder.project.config
    assert list(config.rubric["safe"].anchors) == ["no", "off", "1", "yes"]
    assert config.systems["v1"].version == "1.10"
    assert config.systems["v1"].decoding == {"temperature": 0.3, "stop": ["no"], "n": 7, "store": False}
    assert config.gate.require_qualified_judge is False


def test_one_system_can_be_written_as_a_change_to_another(folder):
    folder.write(
        "evalpipe.yaml", "systems:\n  a: &a {model: m, prompt: a.txt}\n  b: {<<: *a, prompt: b.txt}\nchecks:\n"
    )
    second = folder.project.config.systems["b"]
    assert (second.model, second.prompt) == ("m", "b.txt")
