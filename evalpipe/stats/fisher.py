"""Tests whether one side fails more often than another, over the same number of tries."""

from math import comb


def chance_of_more_failures(failures: int, other_failures: int, tries: int) -> float:
    """Return the chance of a split this uneven if both sides fail at one rate (Fisher's exact test, one-sided).

    Five failures in five tries against none is one way in 252:

    >>> round(1 / chance_of_more_failures(5, 0, tries=5)), chance_of_more_failures(0, 0, tries=5)
    (252, 1.0)
    """
    total = failures + other_failures
    splits = sum(comb(tries, count) * comb(tries, total - count) for count in range(failures, total + 1))
    return splits / comb(2 * tries, total)
