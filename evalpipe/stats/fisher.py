"""Tests whether one side fails more often than another."""

from math import comb


def chance_of_more_failures(failures: int, other_failures: int, tries: int, other_tries: int | None = None) -> float:
    """Return the chance of a split this uneven if both sides fail at one rate (Fisher's exact test, one-sided).

    By default both have as many tries. Five failures in five tries against none is one way in 252:

    >>> round(1 / chance_of_more_failures(5, 0, tries=5)), chance_of_more_failures(0, 0, tries=5)
    (252, 1.0)
    """
    total, other_tries = failures + other_failures, tries if other_tries is None else other_tries
    counts = range(failures, min(total, tries) + 1)
    splits = sum(comb(tries, count) * comb(other_tries, total - count) for count in counts)
    return splits / comb(tries + other_tries, total)
