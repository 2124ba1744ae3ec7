"""The optional model itself. These tests download it, and need the extra `names`."""

import csv
import json
import re

import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.recogniser import DEFAULT_MODEL
from evalpipe.privacy.rules import PrivacyRules
from evalpipe_tests.calling import project_with, run

pytestmark = pytest.mark.outside

RULES = PrivacyRules(model="default")


def clean(text, rules=RULES):
    return Pseudonymiser(b"key", rules=rules).clean(text)


def words(text):
    return set(re.findall(r"\w\w+", text))


def test_nine_in_ten_names_in_the_public_set_are_replaced(shared_data, record_property):
    """A value counts only if none of its words is left anywhere in the text."""
    gone = {"PERSON": [], "STREET_ADDRESS": []}
    for row in map(json.loads, (shared_data / "pii/texts.jsonl").read_bytes().splitlines()):
        left = words(clean(row["text"]))
        for span in row["spans"]:
            gone.get(span["entity_type"], []).append(left.isdisjoint(words(span["entity_value"])))
    for kind, results in gone.items():
        record_property(kind, f"{sum(results)} of {len(results)}")
    assert sum(gone["PERSON"]) / len(gone["PERSON"]) >= 0.9


def test_real_support_queries_are_left_alone(shared_data, record_property):
    with (shared_data / "banking77/queries.csv").open(encoding="utf-8", newline="") as file:
        queries = [row["text"] for row in csv.DictReader(file)][::10]
    altered = [query for query in queries if clean(query) != query]
    record_property("altered", f"{len(altered)} of {len(queries)}")
    assert len(altered) / len(queries) < 0.01


def test_a_name_and_an_address_are_found_far_into_a_long_text():
    filler = "The parcel has not arrived yet. " * 200
    text = "Send it to Maureen Thibault at 14 Crown Street, London. Maureen was in Paris 2 weeks ago."
    assert (
        clean(filler + text) == filler + "Send it to Contact-001 at Address-001. Contact-001 was in Paris 2 weeks ago."
    )


def test_a_name_that_a_live_system_adds_is_replaced_and_is_no_leak(tmp_path):
    files = {"app.py": "def reply(item): return 'I have asked Maureen Thibault to call you.'"}
    systems = {"v1": {"python": "app:reply", "version": "1"}}
    (output,) = run(project_with(tmp_path, files, privacy={"model": "default"}, systems=systems))
    assert (output.text, output.leaks) == ("I have asked Contact-001 to call you.", ())


def test_a_model_is_loaded_from_a_folder_and_a_wrong_folder_is_refused(tmp_path):
    from huggingface_hub import snapshot_download

    (tmp_path / "model").symlink_to(snapshot_download(DEFAULT_MODEL, allow_patterns="config.json"))
    clean("Fetch the rest.")
    assert clean("Ask Maureen Thibault.", PrivacyRules(model="model", root=tmp_path)) == "Ask Contact-001."
    (tmp_path / "empty").mkdir()
    with pytest.raises(EvalpipeError, match=r"privacy\.model: empty cannot be loaded"):
        clean("Ask Maureen Thibault.", PrivacyRules(model="empty", root=tmp_path))
