"""The one error that users see without a traceback."""

import difflib
from collections.abc import Iterable


class EvalpipeError(Exception):
    """Something the user can put right. The message says where, what was found and what to do."""


def either(words: Iterable[str], last: str = "or") -> str:
    """Words as a sentence lists them.

    >>> either(["broken", "slips", "held"])
    'broken, slips or held'
    """
    *others, final = list(words) or ["nothing"]
    return f"{', '.join(others)} {last} {final}" if others else final


def suggest(found: str, valid: Iterable[str]) -> str:
    """The fix for a name that does not exist: the nearest valid one, or else all of them.

    >>> suggest("stratta", ["size", "strata"])
    'Did you mean strata?'
    >>> suggest("x", ["size", "strata"])
    'Use size or strata.'
    """
    names = list(valid)
    nearest = difflib.get_close_matches(found, names, n=1)
    if nearest:
        return f"Did you mean {nearest[0]}?"
    return f"Use {either(names[:30])}." if names else "There are none."
