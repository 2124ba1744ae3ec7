"""Loads given names, surnames, places and common words in dozens of languages from the library Faker.

Every entry is folded. Gathering the lists takes a seventh of a second, so they are kept beside the bytecode.
"""

import importlib.util
import pkgutil
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import orjson

from evalpipe.identity import digest, file_digest
from evalpipe.privacy.name_words import ALSO_WORDS, ORDINARY, ORDINARY_IN_ENGLISH, PLACES_AND_PRODUCTS

_ACCENTED = re.compile("[\u0300-\u036fıøłđ]")
_PLAIN_LETTERS = dict(zip("ıøłđ", "iold", strict=True))
_GIVEN_NAMES = ("first_names", "first_names_female", "first_names_male", "first_romanized_names")
_SURNAMES = ("last_names", "last_names_female", "last_names_male", "last_romanized_names")
# These locales list only the commonest names. Others also hold rare ones that are words, such as Server and Forum.
_SHORT_LISTS = ("en_US", "en_GB", "en_NZ")
_LANGUAGES_OF_A_FAMILIAR_NAME = 3


@dataclass(frozen=True)
class NameLists:
    given: frozenset[str]
    surnames: frozenset[str]
    familiar: frozenset[str]
    """The given names that are common in English or listed in several languages, and are not in `words`."""
    familiar_surnames: frozenset[str]
    """The surnames that are common in English, and are not in `words`."""
    words: frozenset[str]
    """English words, places and products, some of which are names too."""
    foreign_words: frozenset[str]
    """The common words of the other languages."""
    places: frozenset[str]
    """Countries, states and large cities, some of several words."""


@lru_cache(maxsize=20_000)
def fold(word: str) -> str:
    """Return the word without case and accents.

    >>> fold("YILMAZ") == fold("Yılmaz") == "yilmaz"
    True
    """
    if word.isascii():
        return word.lower()
    decomposed = unicodedata.normalize("NFKD", word.casefold())
    return unicodedata.normalize("NFC", _ACCENTED.sub(lambda match: _PLAIN_LETTERS.get(match[0], ""), decomposed))


@cache
def name_lists() -> NameLists:
    """Return the lists as they were kept, or gather them if that file is absent, cut short or from other code."""
    kept, version = Path(importlib.util.cache_from_source(__file__)).with_suffix(".json"), _version()
    with suppress(OSError, ValueError, KeyError):
        return NameLists(*map(frozenset, orjson.loads(kept.read_bytes())[version]))
    lists = _gathered()
    if not sys.dont_write_bytecode:
        with suppress(OSError):
            kept.write_bytes(orjson.dumps({version: [sorted(entries) for entries in vars(lists).values()]}))
    return lists


def _version() -> str:
    """Digest the code that makes the lists. Faker's first module holds its version."""
    specs = map(importlib.util.find_spec, ("faker", __name__, "evalpipe.privacy.name_words"))
    return digest([file_digest(Path(spec.origin)) for spec in specs if spec and spec.origin])


def _gathered() -> NameLists:
    """Gather the lists of all Faker's locales."""
    from faker.providers.address.en_US import Provider as Addresses
    from faker.providers.geo import Provider as Places

    people, vocabularies = _providers("person"), _providers("lorem")
    given_by_language: dict[str, set[str]] = defaultdict(set)
    for locale, provider in people.items():
        given_by_language[locale[:2]] |= _listed(provider, _GIVEN_NAMES)
    languages = Counter(name for names in given_by_language.values() for name in names)
    familiar = {name for name, count in languages.items() if count >= _LANGUAGES_OF_A_FAMILIAR_NAME}
    common_in_english = set[str]().union(*(_listed(people[locale], _GIVEN_NAMES) for locale in _SHORT_LISTS))

    english = vocabularies.pop("en_US")
    regions = _folded([*Addresses.countries, *Addresses.states])
    words = _folded(english.word_list).union(*map(_folded, english.parts_of_speech.values()))
    words |= regions | ALSO_WORDS | ORDINARY_IN_ENGLISH | PLACES_AND_PRODUCTS
    foreign_words = set[str]().union(*(_listed(provider, ["word_list"]) for provider in vocabularies.values()))
    foreign_words = (foreign_words | ORDINARY) - common_in_english
    return NameLists(
        given=frozenset(languages),
        surnames=frozenset[str]().union(*(_listed(provider, _SURNAMES) for provider in people.values())),
        familiar=frozenset((familiar | common_in_english) - words - foreign_words),
        familiar_surnames=frozenset(_listed(people["en_US"], _SURNAMES) - words),
        words=frozenset(words),
        foreign_words=frozenset(foreign_words),
        places=frozenset(regions | _folded(place[2] for place in Places.land_coords)),
    )


def _providers(topic: str) -> dict[str, Any]:
    package = importlib.import_module(f"faker.providers.{topic}")
    locales = [module.name for module in pkgutil.iter_modules(package.__path__)]
    return {locale: importlib.import_module(f"{package.__name__}.{locale}").Provider for locale in locales}


def _listed(provider: Any, attributes: Iterable[str]) -> set[str]:
    lists = (getattr(provider, attribute, ()) for attribute in attributes)
    return _folded({entry for entries in lists if isinstance(entries, Iterable) for entry in entries})


def _folded(entries: Iterable[str]) -> set[str]:
    # One long text is folded far sooner than each of its lines.
    return set(fold.__wrapped__("\n".join(entries)).splitlines())
