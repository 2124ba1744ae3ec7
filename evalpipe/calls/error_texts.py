"""Tells from an error's text that a service is at fault, as HTTP clients and providers' libraries word it.

Such an error either may pass, or is about billing, quota or a key. It says nothing about a system, whichever status or
exception carries it.
"""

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
    r"|No space left on device|Disk quota exceeded|database or disk is full|Too many open files|Cannot allocate memory"
)
# These are providers' own phrases. Looser words, such as "insufficient funds", may be a system's real failure.
_NO_CREDIT = re.compile(
    r"your credit balance is too low|credit_balance_too_low|insufficient_quota|billing_(hard_limit|not_active|error)"
    r"|billing hard limit|reached your specified (workspace )?API usage limits|budget has been exceeded"
    r"|requires more credits|token_quota_reached|Error code: 402\b",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(
    r"(invalid|incorrect)[ _](x-)?api[ _-]key|API[ _]key[ _](not valid|invalid|expired)|no API key provided"
    r"|api_key client option must be set|security token included in the request is (invalid|expired)"
    r"|Error code: 401\b|litellm\.AuthenticationError",
    re.IGNORECASE,
)
# Some providers word a limit per minute like this too, so a reply with status 429 is first waited out.
_NO_QUOTA = re.compile("exceeded your current quota", re.IGNORECASE)
_MODERATION = re.compile("requires moderation|input was flagged|flagged_input|content_policy_violation", re.IGNORECASE)

MODERATED = "HTTP 403 the provider's moderation refused this input"
"""It stands for the provider's own message, which quotes a piece of the input."""


def is_moderation(error: str) -> bool:
    """Return whether a reply with status 403 refuses the input, as OpenRouter's can, and not the key."""
    return bool(_MODERATION.search(error))


def status_in(error: str) -> int | None:
    """Return the first HTTP error status that the text reports. A bare number is no status.

    >>> status_in("HTTPError: HTTP Error 402: Payment Required"), status_in("KeyError: no order 503")
    (402, None)
    """
    match = _STATUS.search(error)
    return int(match[match.lastindex or 0]) if match else None


def may_pass(error: str) -> bool:
    """Return whether the error is a server's fault, a rate limit, a timeout, a lost connection or a full disk.

    >>> may_pass("ReadTimeout: timed out"), may_pass("HTTP 422 The order timed out")
    (True, False)
    """
    if status := status_in(error):
        return status >= 500 or status in (408, 429)
    return bool(_PASSING_WITHOUT_A_STATUS.search(error))


def account_problem(error: str, *, rate_limited: bool = False) -> str | None:
    """Say what is wrong with the account and how to mend it, or return None if the error is about something else.

    Only the telling phrase is quoted, since the rest of an error may hold a key or an item's text.

    >>> account_problem("HTTP 400 Your credit balance is too low to access the Anthropic API.")
    'the account has no credit or quota left ("Your credit balance is too low"). Add some.'
    >>> account_problem("ValueError: insufficient funds for this transfer")
    """
    if phrase := _NO_CREDIT.search(error) or (not rate_limited and _NO_QUOTA.search(error)):
        return f'the account has no credit or quota left ("{phrase[0]}"). Add some.'
    if phrase := _BAD_KEY.search(error):
        return f'a key is missing or was refused ("{phrase[0]}"). Set a valid one.'
    if (status := status_in(error)) == 402:
        return "the account has no credit or quota left (HTTP 402). Add some."
    if status == 401:
        return "a key is missing or was refused (HTTP 401). Set a valid one."
    return None


def is_about_a_service(error: str) -> bool:
    """Return whether the error tells of a passing fault or of a problem with the account."""
    return may_pass(error) or account_problem(error) is not None
