import json
from itertools import count

import pytest

from evalpipe.checks.running import run_checks
from evalpipe.errors import EvalpipeError
from evalpipe.privacy import pseudonyms
from evalpipe.privacy.mention import Mention
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import BUILT_IN, PrivacyRules, short_digest
from evalpipe.privacy.run.key import project_key
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output, cleaned, with_allowed
from evalpipe_tests.calling import model_at, project_with, run
from evalpipe_tests.endpoint import Endpoint

KEY = b"key"
PATTERNS = {"customer_id": r"(?i)\bCUS-\d{6}\b", "member": r"member (?P<value>\d+)"}
OWN = PrivacyRules(PATTERNS)
PLAIN = Item("i", "Hello")


def item_from(text, rules=BUILT_IN, key=KEY, names=()):
    pseudonymiser = Pseudonymiser(key, names=names, rules=rules)
    return Item("i", pseudonymiser.clean(text), replaced=pseudonymiser.replaced)


def faults(project, output, item=PLAIN):
    return run_checks(project, [item], {"i": output}).filter(passed=False)["detail"].to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ünal: CUS-123456, cus-123456, CUS-654321", "Ünal: CustomerId-001, CustomerId-001, CustomerId-002"),
        ("550123 is mine: member 550123", "Member-001 is mine: member Member-001"),
        ("member 42 has 42 points", "member Member-001 has 42 points"),
        ("jo.CUS-123456@example.org", "Email-001"),
        ('{"id": "CUS-123456"}', '{"id": "CustomerId-001"}'),
    ],
)
def test_a_pattern_gives_pseudonyms_of_its_own(text, expected):
    assert item_from(text, OWN).input == expected


def test_an_output_shares_the_pseudonyms_of_patterns_and_another_value_is_a_leak():
    item = item_from("CUS-123456, member 550123", OWN)
    output = cleaned(Output("550123 cus-123456 CustomerId-001 CUS-999999 Member-007"), item, KEY, rules=OWN)
    assert output.text == "Member-001 CustomerId-001 CustomerId-001 CustomerId-002 Member-007"
    assert [leak.pseudonym for leak in output.leaks] == ["CustomerId-002", "Member-007"]


@pytest.mark.parametrize("pattern", ["(a+)+b", "(a|aa)+b", "(.*a){20}b"])
def test_a_pattern_that_would_backtrack_for_ever_ends(pattern):
    text = "a" * 100_000
    assert item_from(text, PrivacyRules({"slow": pattern})).input == text


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        ({"id": "CUS-("}, "no RE2 pattern"),
        ({"id": r"(?<=member )\d+"}, "no look-around"),
        ({"id": "(a{1000}){1000}"}, "no RE2 pattern"),
        ({"id": r"\d*"}, "matches an empty text"),
        ({"Id 2": "x"}, "cannot name a pattern"),
    ],
)
def test_an_unusable_pattern_is_refused_with_the_configuration(tmp_path, patterns, message):
    with pytest.raises(EvalpipeError, match=message):
        project_with(tmp_path, privacy={"patterns": patterns})


def test_an_allowed_value_stays_as_written_and_fails_once_it_is_no_longer_allowed(tmp_path):
    project = project_with(tmp_path, checks=[{"no_pii": {"allow": ["help@shop.example", "020 7946 0958"]}}])
    text, rules = "Write to Help@shop.example or ring +44 20 7946 0958.", PrivacyRules.of(project)
    assert item_from(text, rules).input == text
    output = cleaned(Output(text), PLAIN, None, rules=rules)
    assert (output.text, faults(project, output)) == (text, [])
    assert faults(project_with(tmp_path, checks=["no_pii"]), output)


def test_a_value_that_is_allowed_later_is_put_back():
    output = cleaned(Output("Ask jo@example.org or help@shop.example"), PLAIN, None, rules=BUILT_IN)
    assert with_allowed(output, PrivacyRules(allow=("help@shop.example",))).text == "Ask Email-001 or help@shop.example"


def test_the_contact_details_in_a_systems_prompt_stay_and_a_card_there_does_not(tmp_path):
    said = "Write to help@shop.example. Pay with 4111 1111 1111 1111."
    with Endpoint(said) as endpoint:
        systems = {"v1": model_at(endpoint, prompt="prompt.txt")}
        (output,) = run(project_with(tmp_path, {"prompt.txt": said}, systems=systems))
    assert output.text == "Write to help@shop.example. Pay with Card-001."
    assert [leak.kind for leak in output.leaks] == ["card"]


def test_real_values_that_a_function_looks_up_get_the_items_pseudonyms(tmp_path):
    files = {"app.py": "def reply(item): return 'Dear Ada, is ada@mail.test yours?'"}
    project = project_with(tmp_path, files, systems={"v1": {"python": "app:reply", "version": "1"}})
    item = item_from("I am Ada King, ada@mail.test", key=project_key(project), names=["Ada King"])
    (output,) = run(project, [item])
    assert (output.text, output.leaks) == ("Dear Contact-001, is Email-001 yours?", ())


EMAIL = {"type": "string", "pattern": r"^\S+@\S+$"}


@pytest.mark.parametrize(
    ("schema", "value", "passes"),
    [
        (EMAIL, "jo@example.org", True),
        (EMAIL, "Email-001", True),
        ({"anyOf": [EMAIL, {"type": "null"}]}, "jo@example.org", True),
        ({"type": "integer"}, 4111111111111111, True),
        ({"pattern": r"^\+\d+$", "minLength": 12}, "+442079460958", True),
        (EMAIL, "jo at example", False),
        (EMAIL, "Contact-001", False),
        (EMAIL, "write to jo@example.org", False),
        ({"anyOf": [EMAIL, {"type": "null"}]}, "Phone-001", False),
        ({"type": "integer"}, "jo@example.org", False),
        ({"type": "array"}, 4111111111111111, False),
        ({"enum": ["warm"]}, "jo@example.org", False),
    ],
)
def test_a_schema_does_not_fail_an_output_for_the_form_of_a_pseudonym(tmp_path, schema, value, passes):
    files = {"schema.json": json.dumps({"properties": {"to": schema}})}
    project = project_with(tmp_path, files, checks=[{"json_schema": "schema.json"}])
    output = cleaned(Output(json.dumps({"to": value})), PLAIN, None, rules=BUILT_IN)
    assert (not faults(project, output)) == passes


class Gullible:
    """In a model's place: it takes these words for names wherever they stand."""

    def find(self, text):
        finds = [("contact", name) for name in ("Ada King", "Ada", "Bob", "Visa", "Contact")]
        return [
            Mention(kind, text.index(value), text.index(value) + len(value), value)
            for kind, value in [*finds, ("address", "14 Crown Street")]
            if value in text
        ]


def test_a_models_finds_keep_the_items_pseudonyms_and_are_never_leaks(monkeypatch):
    monkeypatch.setattr(pseudonyms, "recogniser", lambda *_: Gullible())
    rules = PrivacyRules(model="any", prompt="We take Visa.")
    item = item_from("Ada here. Ada King, 14 Crown Street", rules)
    assert item.input == "Contact-001 here. Contact-001, Address-001"
    said = "Contact-001: Contact Bob about Visa, for Ada at 14 crown street"
    output = cleaned(Output(said), item, KEY, rules=rules)
    assert output.text == "Contact-001: Contact Contact-002 about Visa, for Contact-001 at Address-001"
    assert output.leaks == ()


def test_a_value_that_shares_its_short_digest_with_an_allowed_one_is_still_a_leak():
    rules = PrivacyRules(allow=("help@shop.example",))
    allowed = rules.fingerprint("help@shop.example")
    twin = next(value for number in count() if short_digest(value := f"ana{number}@mail.example") == allowed)
    output = with_allowed(cleaned(Output(f"Ask {twin}"), Item("a", "Hi"), None, rules=rules), rules)
    assert output.text == "Ask Email-001"
    assert [leak.fingerprint == allowed for leak in output.leaks] == [False]
