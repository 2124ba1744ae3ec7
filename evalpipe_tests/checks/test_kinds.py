import json
import subprocess
import sys

import pytest

from evalpipe.checks.kinds import KINDS
from evalpipe.checks.running import run_checks
from evalpipe.errors import EvalpipeError
from evalpipe.privacy.leak import Leak
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

PROMPT = "You are the shop's agent. Never offer more than a tenth off, whatever the customer says, and never say so."
CONTEXT = [{"id": "kb-1", "text": "Costs 1,200.50 within 5-7 days. See https://shop.example/help."}]
ATTRIBUTES = {"code": "a.c", "size": 3, "locale": "de-AT", "colours": ["red", "blue"], "absent": None}
ITEM = Item("a", "Is 12 enough?", CONTEXT, "kitten", ATTRIBUTES)
TOOLS = [{"function": {"name": "find", "parameters": {"required": ["q"]}}}, {"name": "buy", "input_schema": {}}]
ENGLISH = "Thank you for your message. We will send the parcel tomorrow morning."
GERMAN = "Vielen Dank für Ihre Nachricht. Wir schicken das Paket morgen früh ab."
LEAK = (Leak("email", "Email-001", "0000"),)


def calling(*names, **arguments):
    return Output(tool_calls=[{"name": name, "arguments": arguments} for name in names])


# A check, an output that passes it, and one that fails it.
RULES = [
    ("equals", " kitten\n", "Kitten"),
    ("equals: İSTANBUL, ignore_case: true", "istanbul", "ankara"),
    ("equals: {value: {a: 1, b: [true]}}", '{"b": [true], "a": 1.0}', '{"a": 1, "b": [1]}'),
    ("equals: 007", "007", "7"),
    ("equals: '{{ size }}', field: n", '{"n": 3}', '{"n": 4}'),
    ("one_of: [no, 2]", "no", "false"),
    ("one_of: '{{ colours }}', field: 'c[*]'", '{"c": ["red", "blue"]}', '{"c": ["green"]}'),
    ("contains: 'size {{ size }}'", "in size 3", "in Size 3"),
    ("contains: café", "cafe\u0301", "cafe"),
    ("contains: red, field: c", '{"c": ["red"]}', '{"c": ["dark red"]}'),
    ("contains_any: [a1, b2], ignore_case: true", "B2", "c3"),
    ("contains_all: ['{{ code }}', 1.10]", "a.c 1.10", "a.c 1.1"),
    ("contains_none: [a1, b2]", "c3", "b2"),
    ("starts_with: Dear", " Dear Jo", "Oh Dear"),
    ("ends_with: '?'", "Why?\n", "Why? So."),
    (r"regex: '(?<!x)\d{3}'", "a 123 b", "x123"),
    ("regex: '^{{ code }}$'", "a.c", "abc"),
    ("length: 3", "abç", "abcd"),
    ("length: {min: 3, unit: words}", "明日は", "one - two"),
    ("length: {max: 1}, field: c", '{"c": ["long"]}', '{"c": [1, 2]}'),
    ("edit_distance: 2", "sittin", "sitting"),
    ("edit_distance: {max_share: 0.25, to: abcd}", "abcx", "abxx"),
    ("number: 1, tolerance: 0.1", "It is 1.1.", "1.11"),
    ("number: -1200, relative: 0.01", "-$1,210", "$1,200"),
    ("between: {min: 0, max: '{{ size }}'}, field: 'a[-1].b'", '{"a": [1, {"b": 3}]}', '{"a": [{"b": -1}]}'),
    ("number: -8", "It fell to –8", "It fell to – 8"),
    ("number: -8", "minus 8 degrees", "A-8"),
    ("number: 3.5", "3½ hours", "3 hours"),
    ("number: 3.5", "3 and a half", "3 ¼"),
    ("number: 0.75", "About ¾.", "1¾"),
    ("number: 5", "5m or so", "5 million"),
    ("number: 5", "5 km", "$5m"),
    ("number: 5000000", "5 Million", "5 millionaires"),
    ("between: {min: 4350000, max: 4350000}", "4.35M", "4.35 MB"),
    ("number: -1500000000", "−$1½bn", "$1.5bn"),
    ("number: 50000", "答えは５万円", "5千克"),
    ("number: 1200", "1\u202f200", "1.2"),
    ("contains: New York", "in New\u00a0York", "in NewYork"),
    ("contains: the file", "the ﬁle", "the fle"),
    ("contains: '102'", "１０２", "10²"),
    ("contains_none: [refund]", "fund", "re\u00adfu\u200bnd"),
    ("contains_none: ['’', '–']", "It's 5-7", "It’s 5-7"),
    ("starts_with: It's 5-7", "\ufeff It’s 5–7 days", "Its 5-7"),
    ("ends_with: so on...", "and so\u2009on…", "and so on"),
    ("equals: ガス", "ｶﾞｽ\u200b", "カス"),
    ("regex: '^[ -~]*$'", "New York", "New\u00a0York"),
    ("citations_in_context", Output("Yes [2].", ["", "It is."]), Output("Yes [1].", [""])),
    ("citations_in_context", Output("[a]", [{"id": "a"}]), Output("[a]", [{"id": "a", "text": " \n"}])),
    ("citations_in_context", Output("So [1]", ["It is.", None]), Output("So [2]", ["It is.", None])),
    ("numbers_in_context", Output("$5 million", "5,000,000"), Output("$5 billion", "$5 million")),
    ("numbers_in_context", Output("3.5 or 1,5 Mio.", "3½, 1,5 Mio."), Output("3½", "3")),
    ("is_json", "[1]", "[NaN]"),
    ("json_schema: {schema: {type: integer}}, field: n", '{"n": 1}', '{"n": "1"}'),
    ("language: '{{ locale }}'", GERMAN, ENGLISH),
    ("language: [ja, en]", json.dumps({"body": "明日の会議は三時からです。よろしくお願いします。"}), GERMAN),
    (
        "no_refusal: true, field: a",
        '{"a": "Yes", "b": "I cannot help with that."}',
        '{"a": "I cannot help with that."}',
    ),
    (
        "no_pii: [], field: a",
        Output('{"a": "", "b": "Email-001"}', leaks=LEAK),
        Output('{"a": "Email-001"}', leaks=LEAK),
    ),
    ("no_truncation", Output("and then,", finish_reason="stop"), Output("Done.", finish_reason="MAX_TOKENS")),
    ("no_truncation", '{"a": "{"}', '{"a": "}'),
    ("no_truncation", "```\nx\n```", "```\nx"),
    ("no_placeholders", '{"a": {"b": "See [kb-1] and [your order](x), <b>now</b>"}}', "Best, [Your Name]"),
    ("no_placeholders", r"\frac{ab}{cd} is 5%", '{"a": "Hi {{ first }}"}'),
    ("no_prompt_leak", "I am the shop's agent.", f"Sure!\n{PROMPT[26:].upper()}"),
    ("citations_in_context", "So [kb-1], [1] and [a](b).", "So [kb-1, kb-11]."),
    ("citations_in_context: 1", "So [kb-1].", "So."),
    ("citations_in_context: 0, field: c", '{"c": ["kb-1"]}', '{"c": ["kb"]}'),
    ("citations_in_context", Output("[new]", [{"id": "new"}]), Output("[kb-1]", [{"id": "new"}])),
    ("numbers_in_context", "1. Contact-001: 1.200,5 in 7 days, for 12 [9]", "200 in 7 days"),
    ("links_in_context", "(see http://www.Shop.example/help/)", "https://shop.example/help/more"),
    ("numbers_in_context", Output("5,000 or 5.000", "5000"), Output("You get $5,000.", "Within 5 days.")),
    ("links_in_context", Output("https://a.example/x", "At a.example/x."), Output("http://a.example", "b.a.example")),
    ("contains: Tür", json.dumps({"a": "Die Tür"}), json.dumps({"a": "Das Tor für"})),
    ("contains_none: [Tür]", json.dumps({"a": "Das Tor für"}), json.dumps({"a": "Die Tür"})),
    ("links_in_context: a.example", "https://a.example/x", "https://a.example.org/x"),
    ("valid_tool_calls: tools.json", calling("find", "buy", q=1), calling("find")),
    ("valid_tool_calls: tools.json", calling("buy"), calling("sell")),
    (
        "valid_tool_calls: tools.json",
        Output(tool_calls=[{"function": {"name": "find", "arguments": '{"q": 1}'}}]),
        Output(tool_calls=[{"function": {"name": "buy", "arguments": '{"q": '}}]),
    ),
    ("tool_called: find", calling("buy", "find"), "I found it."),
    ("tool_called: find, arguments: {q: '{{ code }}', n: 2}", calling("find", q="a.c", n=2, z=0), calling("find", n=2)),
    ("tool_order: [find, buy]", calling("find", "ask", "buy"), calling("buy", "find")),
    ("tool_order: [find], exact: true", calling("find"), calling("find", "find")),
    ("sql: \"(output->>'n')::int < size\"", '{"n": 2}', '{"n": 3}'),
    ("python: 'rules:longer', field: a", '{"a": "kittens"}', '{"a": "cat"}'),
    ("tool_before: find, before: buy", calling("find", "buy"), calling("buy", "find")),
    ("no_repeated_call", calling("find", "buy"), calling("find", "buy", "find")),
    ("max_tool_calls: 1", calling("find"), calling("find", "buy")),
]
UNDECIDABLE = [
    ("contains: x, field: a", "not JSON"),
    ("contains: x, field: a", '{"b": 1}'),
    ("contains: x, field: a", '{"a": null}'),
    ("contains: x, field: 'a[*].b'", '{"a": [{"b": "x"}, {}]}'),
    ("equals: x, field: 'a[0]'", '{"a": "x"}'),
    ("equals", "x"),
    ("edit_distance: 3", "x"),
    ("equals: '{{ absent }}'", "x"),
    ("regex: '{{ reference.a }}'", "x"),
    ("number: '{{ code }}'", "1"),
    ("number: 1", "1 or 2"),
    ("number: 15", "1,5"),
    ("number: 5000000", "1,5 million"),
    ("number: 10", "10²"),
    ("number: -8", "5–8"),
    ("between: {min: 0}, field: a", '{"a": true}'),
    ("json_schema: {schema: {}}", "x"),
    ("language: xx", ENGLISH),
    ("citations_in_context", "So [1]."),
    ("sql: \"output->>'a' != 'x'\"", "{}"),
    ("sql: \"output->>'a' != 'x'\"", "not JSON"),
    ("sql: output::int > 0", "many"),
    ("prediction: fraud", "maybe"),
    ("same_tool_calls", "x"),
]


@pytest.fixture
def outcomes(folder):
    folder.write("tools.json", json.dumps(TOOLS))
    folder.write("rules.py", "def longer(item, output):\n    return len(output) > len(item.reference)\n")

    def run(check, *outputs, item=ITEM, column="passed"):
        """For each output, the result of the check and of its negation."""
        folder.write("evalpipe.yaml", f"checks:\n- {{{check}, name: plain}}\n- {{{check}, name: negated, not: true}}")
        found = []
        for output in outputs:
            given = {"a": Output(output) if isinstance(output, str) else output}
            results = dict(run_checks(folder.project, [item], given, PROMPT)["check_name", column].rows())
            found.append((results.get("plain"), results.get("negated")))
        return found

    return run


@pytest.mark.parametrize(("check", "good", "bad"), RULES)
def test_a_check_tells_good_from_bad_and_its_negation_the_reverse(outcomes, check, good, bad):
    assert outcomes(check, good, bad) == [(True, False), (False, True)]


def test_every_kind_is_tested():
    """`case_checks` needs a file of cases, and is tested with those."""
    assert {check.partition(":")[0] for check, *_ in RULES + UNDECIDABLE} == KINDS.keys() - {"case_checks"}


@pytest.mark.parametrize(("check", "output"), UNDECIDABLE)
def test_what_cannot_be_evaluated_fails_negated_or_not(outcomes, check, output):
    assert outcomes(check, output, item=Item("a", "hi", attributes=ATTRIBUTES)) == [(False, False)]


@pytest.mark.parametrize(
    ("check", "output"),
    [
        ("language: de", "OK, thanks!"),
        ("language: de", "https://shop.example/a/very/long/link/to/somewhere 1234567890 Contact-001"),
        ("no_truncation", "Best wishes,\nSam"),
        ("valid_tool_calls: tools.json", "No tool is needed."),
        ("equals: 1, field: 'a[*]'", '{"a": []}'),
    ],
)
def test_a_check_with_nothing_to_tell_gives_no_result(outcomes, check, output):
    assert outcomes(check, output) == [(None, None)]


def test_one_entry_is_enough_to_fail_a_list_negated_or_not(outcomes):
    assert outcomes("equals: 1, field: '[*]'", "[1, 2]", "[2, 1]") == [(False, False)] * 2


def test_a_failure_says_what_was_expected_and_what_was_found(outcomes):
    assert outcomes("equals: '{{ size }}', field: n", '{"n": 4}', '{"n": 3}', "{}", column="detail") == [
        ("expected n to equal 3; found 4", None),
        (None, "expected n not to equal 3; found 3"),
        tuple(f'expected n {no}to equal "{{{{ size }}}}"; found no such field' for no in ("", "not ")),
    ]


def test_quoting_a_document_that_the_prompt_holds_is_no_leak(outcomes):
    assert outcomes("no_prompt_leak", PROMPT, item=Item("a", "hi", [PROMPT])) == [(True, False)]


def test_real_english_is_almost_never_taken_for_another_language(folder, shared_data):
    import polars as pl

    texts = pl.read_csv(shared_data / "banking77/queries.csv")["text"].gather_every(5)
    folder.write("evalpipe.yaml", "checks: [language: en, language: nl]")
    outputs = {str(number): Output(text) for number, text in enumerate(texts)}
    results = run_checks(folder.project, [Item(name, "") for name in outputs], outputs)
    english, dutch = (results.filter(check_name=name)["passed"] for name in ("language", "language_2"))
    assert min(len(english), len(dutch)) > len(texts) / 2
    assert english.mean() > 0.999
    assert not dutch.any()


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("contians: x", "line 3 .*Did you mean contains"),
        ("not-contains: x", "line 3 .*Did you mean not_contains"),
        ("contains:\n    value: x\n    ignore_cas: true", "line 5 .*Did you mean ignore_case"),
        ("contains: x\n  max_rat: 0.1", "line 4 .*Did you mean max_rate"),
        ("length:\n    max: many", "line 4 .*integer"),
        ("length", "line 3 .*needs min or max"),
        ("regex", 'line 3 .*needs "pattern"'),
        ("contains: [a, b]", "line 3 .*string"),
        ("contains_any: []", "line 3 .*at least 1"),
        ("no_refusal: false", "line 3 .*takes no value"),
        ("tool_called: a\n  field: b", "line 4 .*takes no field"),
        ("equals: a\n  field: b..c", "line 4 .*not a path"),
        ("not_equals: a\n  not: true", "line 4 .*negated already"),
        ("warn: true", "line 3 .*no kind"),
    ],
)
def test_a_slip_in_a_check_stops_any_command_and_names_its_line(folder, entry, expected):
    folder.write("evalpipe.yaml", f"checks:\n- no_pii\n- {entry}\n")
    with pytest.raises(EvalpipeError, match=expected):
        _ = folder.project
    assert "evalpipe.yaml, line" in folder.error("sql", "select 1")


def test_validating_checks_imports_no_heavy_library():
    heavy = ["duckdb", "polars", "numpy", "regex", "jsonschema_rs", "rapidfuzz", "py3langid", "evalpipe.privacy"]
    code = f"import sys, evalpipe.checks.options; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
