"""What `privacy.enabled` and `privacy.keep` leave as it is written, and what `no_pii` then means."""

import pytest

from evalpipe.testing import assert_output_passes
from evalpipe_tests import drafter

ASKED = "I am Zerrin Quaglietti, zq@shop.example or other@home.example, on +44 20 7946 0958 about CUS-918273"
RULES = {"names": ["contact"], "patterns": {"customer_id": r"CUS-\d{6}"}}


@pytest.mark.parametrize(
    ("privacy", "expected"),
    [
        ({}, "I am Contact-001, Email-001 or Email-002, on Phone-001 about CustomerId-001"),
        ({"enabled": False}, ASKED),
        (
            {"keep": {"kinds": ["email", "customer_id"]}},
            "I am Contact-001, zq@shop.example or other@home.example, on Phone-001 about CUS-918273",
        ),
        (
            {"keep": {"fields": ["account"]}},
            "I am Zerrin Quaglietti, zq@shop.example or Email-001, on Phone-001 about CustomerId-001",
        ),
    ],
)
def test_what_is_kept_reads_the_same_in_the_input_and_the_output(folder, privacy, expected):
    context = {"account": {"holder": "Zerrin Quaglietti", "login": "zq@shop.example"}}
    rows = drafter.requests(1, input=ASKED, output=ASKED, context=context, contact="Zerrin Quaglietti")
    drafter.write(folder, rows, privacy=RULES | privacy)
    [item] = folder.json("ingest", "--preview", "1")["items"]
    assert (item["input"], item["output"]) == (expected, expected)


@pytest.mark.parametrize("login", ["priya.hughes@example.org", "priya_hughes", "priya-hughes", "example.org/u/priya"])
def test_a_name_inside_a_kept_identifier_stays_only_there(folder, login):
    said = f"I am Priya Hughes, or Priya. Look up {login}."
    rows = drafter.requests(1, input=said, output=said, context={"login": login}, contact="Priya Hughes")
    drafter.write(folder, rows, privacy={"names": ["contact"], "keep": {"fields": ["login"]}})
    [item] = folder.json("ingest", "--preview", "1")["items"]
    assert item["input"] == item["output"] == f"I am Contact-001, or Contact-001. Look up {login}."


@pytest.mark.parametrize("privacy", [{"enabled": False}, {"keep": {"kinds": "email"}}, {"keep": {"fields": "to"}}])
def test_no_pii_passes_the_items_own_kept_value_and_fails_another_persons(folder, privacy):
    folder.configure(privacy=privacy, checks=["no_pii"])
    item = {"context": {"to": "zq@shop.example"}, "project": folder.root}
    assert_output_passes('{"to": "ZQ@shop.example"}', **item)
    with pytest.raises(AssertionError, match="no_pii"):
        assert_output_passes('{"to": "stranger@shop.example"}', **item)


def test_a_misspelt_kind_is_refused(folder):
    drafter.write(folder, privacy={"keep": {"kinds": ["emails"]}})
    assert "Did you mean email?" in folder.error("ingest", "--preview", "1")
