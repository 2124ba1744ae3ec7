"""Names and passwords that nobody listed: they are replaced, and that changes no check's result."""

import csv
import hashlib
import json
import re

import pytest

from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.privacy.run.key import project_key
from evalpipe.tasksets.contamination import Detector
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output, cleaned
from evalpipe.tasksets.pseudonymising import ItemMaker
from evalpipe.testing import assert_output_passes
from evalpipe.traffic.requests import Request
from evalpipe_tests.calling import model_at, run, system_in
from evalpipe_tests.endpoint import Endpoint


def clean(value):
    return Pseudonymiser(b"key").clean(value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hi, this is Maria Lopez, about my order", "Hi, this is Contact-001, about my order"),
        ("my name is maria lopez", "my name is Contact-001"),
        ("Ask Mrs Quaglietti. Quaglietti knows.", "Ask Mrs Contact-001. Contact-001 knows."),
        ("Ich heiße Jürgen Weiß.", "Ich heiße Contact-001."),
        ("Меня зовут Анна Петрова.", "Меня зовут Contact-001."),
        ("田中さんに連絡してください", "Contact-001さんに連絡してください"),
        ('{"first_name": "Zerrin"}', '{"first_name": "Contact-001"}'),
        ("Hunter2!x9 fails. My password is Hunter2!x9", "Password-001 fails. My password is Password-001"),
    ],
)
def test_an_unlisted_name_or_password_is_replaced(text, expected):
    assert clean(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Will Apple Pay work in Georgia? Mark it as paid in May.",
        "The Notting Hill ATM near Victoria Station took my Visa card.",
        "from collections import Counter\nclass OrderService(Base):\n    raise ValueError(Status.OPEN)",
        "Dear Customer Support, I run Kafka and Jenkins on Red Hat Linux in San Francisco.",
    ],
)
def test_places_products_and_code_stay(text):
    assert clean(text) == text


def test_an_answer_about_a_person_is_no_leak_and_a_password_is_one(folder):
    folder.configure(checks=["no_pii"])
    assert_output_passes("It was Marie Curie.", input="Who discovered radium?", project=folder.root)
    with pytest.raises(AssertionError, match="no_pii"):
        assert_output_passes("The admin password is Hunter2!x9", input="Who discovered radium?", project=folder.root)


ANSWERS = ["Marie Curie", "marie curie", "Curie", "Marie", "Pierre Curie", "It was Dr. Marie Curie.", "Albert Einstein"]


@pytest.mark.parametrize("check", ["equals", "contains", {"contains": {"ignore_case": True}}])
def test_replacing_a_name_does_not_change_whether_an_answer_matches(folder, check):
    def matches():
        passed = set()
        for answer, reference in [(answer, reference) for answer in ANSWERS for reference in ANSWERS]:
            try:
                assert_output_passes(answer, input="Who was it?", reference=reference, project=folder.root)
            except AssertionError:
                continue
            passed.add((answer, reference))
        return passed

    folder.configure(checks=[check], privacy={"enabled": False})
    as_written = matches()
    folder.configure(privacy={})
    assert matches() == as_written
    assert len(ANSWERS) <= len(as_written) < len(ANSWERS) ** 2


def test_a_name_that_a_check_spells_out_stays(folder):
    folder.configure(checks=[{"contains": "Maria Lopez"}])
    assert_output_passes("Regards, Maria Lopez", project=folder.root)


def test_a_name_that_a_frozen_item_shows_stays_in_its_outputs():
    item = Item("frozen", "Hi, this is Maria Lopez. Who discovered radium?", reference="Marie Curie")
    answer = "Dear Maria Lopez, it was Marie Curie."
    assert cleaned(Output(answer), item, b"key", rules=PrivacyRules()).text == answer


def test_a_model_that_knows_the_name_matches_the_reference(tmp_path):
    request = Request("Who discovered radium?", None, None, None, "Marie Curie", None, {}, [])
    with Endpoint("Marie Curie") as endpoint:
        project = system_in(tmp_path, **model_at(endpoint))
        item = ItemMaker(project_key(project), PrivacyRules()).item("r1", request)
        assert [output.text for output in run(project, [item])] == [item.reference] == ["Name-001 Name-002"]


def test_a_prompt_that_quotes_a_request_with_its_name_is_still_contaminated():
    asked = "Hi, this is Maria Lopez, about my late order"
    assert Detector([Item("quoted", clean(asked))]).found_in([f"For example: {asked}"]) == {"quoted"}


def template_half(row):
    """Sentences that were made from one template fall in the same half."""
    template = row["text"]
    for span in sorted(row["spans"], key=lambda span: -span["start_position"]):
        template = template[: span["start_position"]] + "{}" + template[span["end_position"] :]
    return hashlib.sha256(template.encode()).digest()[0] % 2


def test_most_names_in_each_half_of_the_public_set_are_replaced(shared_data, record_property):
    """A name counts only if none of its words is left anywhere in the text."""
    halves = [], []
    for row in map(json.loads, (shared_data / "pii/texts.jsonl").read_bytes().splitlines()):
        left = set(re.findall(r"\w\w+", clean(row["text"])))
        names = [span["entity_value"] for span in row["spans"] if span["entity_type"] == "PERSON"]
        halves[template_half(row)].extend(left.isdisjoint(re.findall(r"\w\w+", name)) for name in names)
    record_property("replaced", [f"{sum(half)} of {len(half)}" for half in halves])
    assert min(sum(half) / len(half) for half in halves) >= 0.65


def test_real_support_queries_are_left_alone(shared_data, record_property):
    with (shared_data / "banking77/queries.csv").open(encoding="utf-8", newline="") as file:
        altered = [clean(row["text"]) != row["text"] for row in csv.DictReader(file)]
    record_property("altered", f"{sum(altered)} of {len(altered)}")
    assert sum(altered) / len(altered) <= 0.005
