"""Raters' names. A name is one person however it is capitalised, so nobody counts as their own second rater."""

import unicodedata
from collections.abc import Iterable

import polars as pl

GOLD = "gold"
"""The rater whose label is the adjudicated one."""

PERSON = pl.col("rater").str.normalize("NFKC").str.to_lowercase().alias("person")
"""The same as `person_of`, for a table with the column `rater`."""
FIRST_SPELLING = pl.col("rater").first().over(PERSON)


def person_of(rater: str) -> str:
    """Return what all spellings of a rater's name have in common.

    >>> person_of("Ana") == person_of("ana")
    True
    """
    return unicodedata.normalize("NFKC", rater).lower()


def each_once(raters: Iterable[str]) -> list[str]:
    """Return each person's name once, as it was first spelled.

    >>> each_once(["Ana", "ben", "ana"])
    ['Ana', 'ben']
    """
    spellings: dict[str, str] = {}
    for rater in raters:
        spellings.setdefault(person_of(rater), rater)
    return list(spellings.values())
