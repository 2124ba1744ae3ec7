"""The errors that users see without a traceback."""

import difflib
import errno
import os
from collections.abc import Iterable


class EvalpipeError(Exception):
    """Something the user can put right. The message says where, what was found and what to do."""


class DamagedFile(OSError):
    """A fault in the store, in words for the user. No EvalpipeError, so that none who passes over those hides it."""


def lack_of_room(error: BaseException) -> int | None:
    """The error's number, if it tells of a full disk. polars and DuckDB do so only in the words of their own errors."""
    numbers = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return next((number for number in numbers if os.strerror(number) in str(error)), None)


def either(words: Iterable[str], last: str = "or") -> str:
    """Words as a sentence lists them.

    >>> either(["broken", "slips", "held"])
    'broken, slips or held'
    """
    *others, final = list(words) or ["nothing"]
    return f"{', '.join(others)} {last} {final}" if others else final


def suggest(typed: str, valid: Iterable[str]) -> str:
    """The fix for a name that does not exist: the nearest valid one, or else all of them.

    >>> suggest("stratta", ["size", "strata"])
    'Did you mean strata?'
    >>> suggest("x", ["size", "strata"])
    'Use size or strata.'
    """
    names = list(valid)
    nearest = difflib.get_close_matches(typed, names, n=1)
    if nearest:
        return f"Did you mean {nearest[0]}?"
    return f"Use {either(names[:30])}." if names else "There are none."
