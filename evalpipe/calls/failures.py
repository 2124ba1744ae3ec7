"""The ways in which one attempt at a call can fail. What every call would suffer is an EvalpipeError instead."""

import math
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz


class Failed(Exception):
    """The callee's own failure on this request. It is a finding, and asking again would hide it."""


class Transient(Exception):
    """The provider's trouble, which may pass."""

    def __init__(self, why: str, retry_after_s: float | None = None) -> None:
        super().__init__(why)
        self.retry_after_s = retry_after_s


class Throttled(Transient):
    """A rate limit, which holds for all calls."""


class Unreachable(Transient):
    """No connection could be made, so nothing was asked."""

    advice = "Start its server, or correct its address."


class Untrusted(Unreachable):
    """The server's certificate failed verification."""

    advice = "If your own authority signed it, set SSL_CERT_FILE to a file of the certificates to trust."

    def __init__(self, address: str, error: BaseException) -> None:
        cause = getattr(error, "verify_message", None) or type(error).__name__
        super().__init__(f"the certificate of {address} is not trusted ({cause.rstrip('.')})")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a reply asks us to wait, which it gives as a number or as a date.

    >>> retry_after({"retry-after": "2"}), retry_after({"retry-after": "soon"})
    (2.0, None)
    """
    written = headers.get("retry-after", "")
    if date := parsedate_tz(written):
        return max(mktime_tz(date) - time.time(), 0)
    try:
        seconds = float(written)
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None


def excerpt(text: str, limit: int = 500) -> str:
    """Cut a message between words, since half of a key or an address could no longer be found and replaced.

    >>> excerpt("write to  ada@example.org", limit=12)
    'write to ...'
    >>> excerpt("declined: 4111 1111 1111 1111", limit=26)
    'declined: ...'
    """
    text = " ".join(text.split())
    if len(text) <= limit:
        return text
    words = text[:limit].split(" ")[:-1]
    # A card, an IBAN or a phone number is written in groups.
    while words and any(map(str.isdigit, words[-1])):
        words.pop()
    return " ".join([*words, "..."])
