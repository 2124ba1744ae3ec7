import pytest

from evalpipe.config.base import Section
from evalpipe_tests.references import configuration
from evalpipe_tests.references.pages import COMMAND, FOLDER, PAGES, text_of


@pytest.mark.parametrize("name", PAGES)
def test_a_reference_is_what_the_code_says_and_leaves_nothing_unexplained(name):
    is_current = (FOLDER / name).read_text(encoding="utf-8") == text_of(name)
    assert is_current, f"docs/reference/{name} is stale. Run `{COMMAND}`."


def test_every_section_of_the_configuration_is_in_the_reference():
    def below(section):
        return {deeper for one in section.__subclasses__() for deeper in (one, *below(one))}

    declared = {one for one in below(Section) if one.__module__.startswith("evalpipe.config.")}
    assert set(configuration.every_section()) == declared


class Bare(Section):
    told: int = 1
    """What it means."""
    untold: int = 2


def test_a_key_without_a_docstring_stops_the_reference(monkeypatch):
    monkeypatch.setattr(configuration, "every_section", lambda: {Bare: "bare"})
    with pytest.raises(LookupError, match=r"Bare\.untold has no description"):
        list(configuration.parts())
