"""A pseudonym's letters and digits are no part of an answer."""

import pytest

from evalpipe.testing import assert_output_passes


def test_a_pseudonyms_digits_are_no_second_number(folder):
    folder.configure(checks=["number"])
    assert_output_passes("I sent jo@example.org 12.", reference=12, project=folder.root)


def test_two_values_are_not_near_because_their_pseudonyms_are(folder):
    folder.configure(checks=[{"edit_distance": {"max": 2}}])
    assert_output_passes("jo@example.org!", reference="jo@example.org", project=folder.root)
    with pytest.raises(AssertionError, match="edit_distance"):
        assert_output_passes("stranger@shop.example", reference="jo@example.org", project=folder.root)
