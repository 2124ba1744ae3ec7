"""Recognises a service's fault in the text of an error, as HTTP clients and providers' libraries word it."""

import re

_STATUS = re.compile(
    r"(?:\bHTTP(?: Error|/[\d.]+)?|\bError code:|\b(?:Client|Server) error|returned error:"
    r"|\bstatus[ _]?code['\"]?[:=]?)"
    r" ?'?([45]\d\d)\b"
    r"|\b([45]\d\d)(?: (?:Client|Server) Error\b|, message=| Payment Required| Too Many Requests"
    r"| Internal Server Error| Bad Gateway| Service Unavailable| Gateway Time-?out)"
    r"|\b(?:API|Client|Server)Error: ([45]\d\d)\b",
    re.IGNORECASE,
)
_PASSING_WITHOUT_A_STATUS = re.compile(
    r"\b(\w*Timeout(Error|Exception)?|RateLimitError|InternalServerError|ServiceUnavailable\w*|OverloadedError"
    r"|ThrottlingException|ResourceExhausted|DeadlineExceeded|\w*Connect(ion)?(Reset|Refused|Aborted|or)?Error"
    r"|ReadError|RemoteProtocolError|RemoteDisconnected|ServerDisconnectedError|ChunkedEncodingError)(:|$)"
    r"|\btimed out\b|\boverloaded_error\b|\bConnection (reset|refused)\b|\b(ETIMEDOUT|ECONNRESET|ECONNREFUSED)\b"
    r"|the connection to .+ broke|no answer within \d"
)


def status_in(error: str) -> int | None:
    """Return the first HTTP error status that the text reports. A bare number is no status.

    >>> status_in("HTTPError: HTTP Error 402: Payment Required"), status_in("KeyError: no order 503")
    (402, None)
    """
    match = _STATUS.search(error)
    return int(match[match.lastindex or 0]) if match else None


def may_pass(error: str) -> bool:
    """Return whether the error is a server's fault, a rate limit, a timeout or a lost connection.

    >>> may_pass("ReadTimeout: timed out"), may_pass("HTTP 422 The order timed out")
    (True, False)
    """
    if status := status_in(error):
        return status >= 500 or status in (408, 429)
    return bool(_PASSING_WITHOUT_A_STATUS.search(error))
