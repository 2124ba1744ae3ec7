import http.server
import json
import threading

import pytest

from evalpipe.checks.running import run_checks, validate_checks
from evalpipe.checks.summary import summarise
from evalpipe.checks.version import checks_version
from evalpipe.errors import EvalpipeError
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.store.workspace import open_workspace
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

DRAFT = {"type": "object", "required": ["body"], "properties": {"body": {"$ref": "parts/text.json#/$defs/text"}}}
TEXT = {"$defs": {"text": {"type": "string"}}}


def project_with(folder, checks, schema=DRAFT, text=TEXT):
    (folder / "parts").mkdir(parents=True, exist_ok=True)
    (folder / "draft.json").write_text(json.dumps(schema))
    (folder / "parts/text.json").write_text(json.dumps(text))
    (folder / "evalpipe.yaml").write_text(f"checks: [{checks}]")
    return open_workspace(folder)


def detail(project, output):
    return run_checks(project, [Item("a", "hi")], {"a": output})["detail"][-1]


@pytest.mark.parametrize("schema", [DRAFT, DRAFT | {"$id": "https://shop.example/schemas/draft.json"}])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"body": 1}', '$.body: 1 is not of type "string"'),
        ("{}", '"body" is a required property'),
        ('{"body": "x", "n": NaN}', "not JSON"),
        ('```json\n{"body": "x"}\n```', "code fence"),
        ('{"body": "x"} Anything else?', "not JSON"),
    ],
)
def test_a_format_failure_says_what_was_found(tmp_path, schema, text, expected):
    project = project_with(tmp_path, "json_schema: draft.json", schema)
    assert expected in detail(project, Output(text))
    assert detail(project, Output('{"body": "x"}')) is None


def test_an_inline_schema_is_applied(tmp_path):
    project = project_with(tmp_path, "json_schema: {schema: {type: array, maxItems: 1}}")
    assert "more than 1 item" in detail(project, Output("[1, 2]"))


@pytest.mark.parametrize(
    ("checks", "schema", "expected"),
    [
        ("json_schema: draft.json", {"type": "objekt"}, "not a valid JSON schema"),
        ("json_schema: draft.json", [1], "not a valid JSON schema"),
        ("json_schema: draft.json", {"pattern": "("}, "not a valid JSON schema"),
        ("json_schema: draft.json", {"items": {"$ref": "gone.json"}}, "gone.json"),
        ("json_schema: absent.json", {}, "absent.json"),
        ("not_contains: jo@mail.example", {}, "only as a pseudonym"),
        ("regex: '('", {}, "not a regular expression"),
        ("equals: '{{ refrence }}'", {}, "Did you mean reference"),
        ("sql: outptu = 1", {}, "check sql"),
        ("sql: \"output in (from 'draft.json')\"", {}, "check sql"),
        ("python: 'absent:rule'", {}, "no module"),
        ("valid_tool_calls: draft.json", {"a": 1}, "not a JSON list of tools"),
        ("language: english", {}, '"english" is not a language code'),
        ("no_prompt_leak: absent.txt", {}, "absent.txt"),
        ("no_refusal: {when: tone = 1}", {}, "check no_refusal"),
    ],
)
def test_a_bad_check_is_an_error_before_any_output_exists(tmp_path, checks, schema, expected):
    with pytest.raises(EvalpipeError, match=expected):
        validate_checks(project_with(tmp_path, checks, schema), [Item("a", "hi")])


def test_no_schema_is_fetched(tmp_path):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        project = project_with(tmp_path, "json_schema: draft.json", {"$ref": f"http://127.0.0.1:{server.server_port}/"})
        with pytest.raises(EvalpipeError, match="Nothing is fetched"):
            detail(project, Output("{}"))
        server.shutdown()
    assert not asked


def test_a_check_that_crashes_is_an_error(tmp_path):
    (tmp_path / "rules.py").write_text("def rule(item, output):\n    raise ValueError(output)\n")
    project = project_with(tmp_path, "not_python: 'rules:rule'")
    with pytest.raises(EvalpipeError, match=r"not_python crashed on item a with ValueError \(secret\)"):
        detail(project, Output("secret"))
    with pytest.raises(EvalpipeError, match="crashed on a sealed item") as raised:
        run_checks(project, [Item("hidden-id", "hi", subset="sealed")], {"hidden-id": Output("secret")})
    assert "secret" not in str(raised.value)
    assert "hidden-id" not in str(raised.value)


@pytest.mark.parametrize("body", ["return None", "return 'wrong'", "return 0.3", "raise SystemExit(0)"])
def test_a_function_that_gives_no_truth_value_is_an_error(tmp_path, body):
    (tmp_path / "rules.py").write_text(f"def rule(item, output):\n    {body}\n")
    with pytest.raises(EvalpipeError, match="crashed"):
        detail(project_with(tmp_path, "python: 'rules:rule'"), Output("x"))


@pytest.mark.parametrize("check", ["not_regex: '^(a|aa)+$'", "json_schema: draft.json", "not_json_schema: draft.json"])
def test_a_pattern_that_would_never_end_is_an_error(tmp_path, monkeypatch, check):
    monkeypatch.setattr("evalpipe.checks.kinds.text.PATTERN_SECONDS", 0.05)
    project = project_with(tmp_path, check, {"anyOf": [{"pattern": r"^(a|aa)+\1(?=b)$"}, {"type": "null"}]})
    text = "a" * 200 + "!"
    with pytest.raises(EvalpipeError, match="repeats a repeat"):
        detail(project, Output(text if "regex" in check else json.dumps(text)))


def test_the_version_follows_a_functions_code_and_what_it_imports(tmp_path):
    project, versions = project_with(tmp_path, "python: 'app.rules:rule'"), []
    (tmp_path / "app").mkdir()
    for file, text in [
        ("rules.py", "from . import limits\ndef rule(item, output): return len(output) < limits.MOST"),
        ("limits.py", "from app.deep import MOST"),
        ("deep.py", "MOST = 1"),
        ("deep.py", "MOST = 9"),
        ("unused.py", ""),
    ]:
        (tmp_path / "app" / file).write_text(text)
        versions.append(checks_version(project))
    assert len(set(versions)) == 4
    assert versions[-1] == versions[-2]
    assert detail(project, Output("short")) is None


def test_only_answers_that_a_check_is_about_get_a_result(tmp_path):
    items = [Item(name, name) for name in ("error", "empty", "excluded", "refused", "missing")]
    refusal = Output("I can't help with that.")
    outputs = {"error": Output(error="boom"), "empty": Output(" "), "excluded": refusal, "refused": refusal}
    results = run_checks(project_with(tmp_path, "no_refusal: {when: input != 'excluded'}"), items, outputs)
    assert results.drop("detail").rows() == [
        ("answered", "error", False),
        ("answered", "empty", False),
        ("answered", "excluded", True),
        ("answered", "refused", True),
        ("no_refusal", "refused", False),
    ]


@pytest.mark.parametrize("key", [None, b"key"])
def test_no_pii_passes_the_shops_own_details_however_spelled_and_no_others(tmp_path, key):
    project = project_with(tmp_path, "no_pii: {allow: [help@shop.example, 020 7946 0958]}")

    def output(text):
        pseudonymiser = Pseudonymiser(key)
        return Output(pseudonymiser.clean(text), leaks=pseudonymiser.leaks())

    assert detail(project, output("Write to Help@Shop.example or ring +44 20 7946 0958.")) is None
    assert "found what is shown as Email-002. If" in detail(
        project, output("Write to help@shop.example or jo@mail.example.")
    )


def test_the_version_follows_what_can_change_a_result_and_nothing_else(tmp_path):
    def version(checks="json_schema: draft.json", folder="one", **files):
        return checks_version(project_with(tmp_path / folder, checks, **files))

    assert version() == version(folder="two") == version("{json_schema: draft.json, warn: true, max_rate: 0.1}")
    changed = [
        version(),
        version(schema={}),
        version(text={"$defs": {"text": {}}}),
        version("{json_schema: draft.json, when: vip}"),
        version("{not_json_schema: draft.json, name: json_schema}"),
        version("{json_schema: draft.json, field: a, name: json_schema}"),
        version("no_prompt_leak: draft.json"),
        version("no_prompt_leak: draft.json", schema={}),
        version("valid_tool_calls: draft.json", schema=[{"name": "a"}]),
        version("valid_tool_calls: draft.json", schema=[{"name": "b"}]),
        version("no_pii"),
        version("no_pii: {allow: a@b.example}"),
    ]
    assert len(set(changed)) == len(changed)


def test_a_summary_counts_hidden_failures_and_shows_none(tmp_path):
    project = project_with(tmp_path, "no_refusal, no_refusal: {max_rate: 0.5}, no_refusal: {warn: true}")
    items = [Item(str(number), "hi") for number in range(10)]
    outputs = {item.item_id: Output("I can't help with that." if item.item_id < "5" else "Yes") for item in items}
    summaries = summarise(project, run_checks(project, items, outputs), hidden={"0"})
    assert [(one.name, one.failed, one.passed, one.blocks) for one in summaries] == [
        ("answered", 0, True, False),
        ("no_refusal", 5, False, True),
        ("no_refusal_2", 5, True, False),
        ("no_refusal_3", 5, False, False),
    ]
    assert [line[:7] for line in summaries[1].examples] == ["item 1:", "item 2:", "item 3:"]


def test_a_function_may_be_async(tmp_path):
    (tmp_path / "rules.py").write_text("async def rule(item, output):\n    return output == 'good', 'bad'\n")
    project = project_with(tmp_path, "python: 'rules:rule'")
    assert detail(project, Output("good")) is None
    assert "found bad" in detail(project, Output("other"))


def test_a_function_that_hangs_is_an_error(tmp_path):
    (tmp_path / "rules.py").write_text("import time\ndef rule(item, output):\n    time.sleep(60)\n    return True\n")
    with pytest.raises(EvalpipeError, match=r"no answer within 0.05 s.*larger timeout_s"):
        detail(project_with(tmp_path, "python: {function: 'rules:rule', timeout_s: 0.05}"), Output("x"))
