"""Errors that say nothing lasting about a system. One fails the run that met it, and the next run asks again."""

import re

from evalpipe.calls.account import account_problem

_OF_A_SERVICE = re.compile(r"HTTP (5\d\d|408)\b|the connection to .+ broke|no answer within ")


def is_passing_fault(kind: str, error: str | None) -> bool:
    """Whether a stored error of this kind of system may be gone by the next call.

    >>> is_passing_fault("http", "HTTP 503 Try later"), is_passing_fault("http", "HTTP 422 No such language")
    (True, False)
    >>> is_passing_fault("model", "HTTP 400 Your credit balance is too low")
    True
    """
    if error is None:
        return False
    return bool((kind == "http" and _OF_A_SERVICE.match(error)) or account_problem(error))
