"""Finds e-mail addresses, and leaves alone what only looks like one: code, file names and the login part of a URL."""

import re
from collections.abc import Iterator

from evalpipe.privacy.mention import Mention

# Scripts that put no space before an address are left out, so that the words next to it stay.
_LETTER = r"A-Za-z0-9\xc0-\xd6\xd8-\xf6\xf8-\u024f\u0300-\u052f"
_MAILBOX = re.compile(rf"(?:[{_LETTER}]')?[{_LETTER}][{_LETTER}._%+-]*+\Z")
_DOMAIN = re.compile(rf"(?:@|%40)((?:[{_LETTER}-]{{1,63}}+\.){{1,8}}(?:[A-Za-z]{{2,24}}|рф))(?![A-Za-z0-9])")
_FILE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".js", ".css")
_URL_LOGIN = re.compile(r"(?<!mailto)://[^\s/?#\"',;<>]*\Z")
_USUAL_ENDING = re.compile(
    r"\.(?:com|org|net|edu|gov|mil|biz|info|app|dev|xyz|email|online|shop|store|tech|cloud|example|test|local)\Z"
)
_CODE_OBJECTS = ("self.", "this.", "np.", "jnp.", "tf.", "torch.", "numpy.")
_ASSIGNMENT = re.compile(r"(?:\w [-+*]?= |\breturn )[^\n\"'<]*\Z")
_LOOK_BACK = 80


def emails(text: str) -> Iterator[Mention]:
    """Yield each e-mail address in the text."""
    for match in _DOMAIN.finditer(text):
        at, domain = match.start(), match[1].lower()
        mailbox = _MAILBOX.search(text, max(0, at - 64), at)
        if not mailbox or mailbox[0] == "git" or domain.endswith(_FILE_ENDINGS):
            continue
        is_login = text[at] == "@" and "://" in text and _URL_LOGIN.search(text, max(0, at - 4 * _LOOK_BACK), at)
        if not is_login and not _is_code(mailbox, domain, text[match.end() : match.end() + 1]):
            yield Mention("email", mailbox.start(), match.end(), f"{mailbox[0].lower()}@{domain}")


def _is_code(mailbox: re.Match[str], domain: str, following: str) -> bool:
    """Tell whether the @ is an operator, as in `x@w.transpose(0, 1)`. A usual domain ending means that it is not."""
    if _USUAL_ENDING.search(domain):
        return False
    if domain.startswith(_CODE_OBJECTS):
        return True
    short_variables = len(mailbox[0]) <= 2 and domain.index(".") <= 2
    used_as_attribute = following in ("(", "[", "_")
    assigned = bool(_ASSIGNMENT.search(mailbox.string, max(0, mailbox.start() - _LOOK_BACK), mailbox.start()))
    signs = short_variables + used_as_attribute + assigned
    # Two letters are most likely a country's code, so they need more against them.
    return signs >= (2 if domain[-3] == "." else 1)
