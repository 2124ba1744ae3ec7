"""Errors that say nothing lasting about a system. One fails the run that met it, and the next run asks again."""

from evalpipe.calls.error_texts import is_about_a_service


def is_passing_fault(error: str | None) -> bool:
    """Return whether a stored error may be gone by the next call.

    >>> is_passing_fault("HTTP 503 Try later"), is_passing_fault("HTTP 422 No such language")
    (True, False)
    >>> is_passing_fault("HTTP 400 Your credit balance is too low")
    True
    >>> is_passing_fault("OSError: [Errno 28] No space left on device")
    True
    """
    return error is not None and is_about_a_service(error)
