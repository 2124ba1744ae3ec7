"""Finds the personal values that have a form of their own, in time that grows linearly with the text."""

import ipaddress
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache

from evalpipe.privacy.cues import cue_before
from evalpipe.privacy.emails import emails
from evalpipe.privacy.mention import Mention
from evalpipe.privacy.numbers import numbers
from evalpipe.privacy.passwords import passwords

_LOOKALIKE = re.compile(r"[\xa0\u2007\u2009\u202f\u2010-\u2013\u2212\uff01-\uff5e]|[^\D0-9]")
_DIGITS = re.compile(r"[0-9](?:[ ()./A-Za-z-]{0,3}[0-9]){4}|[0-9]{4}[\s-]{1,5}[0-9]")

_DOTTED = re.compile(r"\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]")
_IPV4 = re.compile(r"(?<![A-Za-z0-9_.])(?:\d{1,3}\.){3}\d{1,3}(?![A-Za-z0-9_]|\.\d)")
_COLONS = re.compile(r":[0-9A-Fa-f]{0,4}:")
_IPV6 = re.compile(r"(?<![A-Za-z0-9_])[0-9A-Fa-f]{4}(?::[0-9A-Fa-f]{0,4}){2,7}(?<!:)(?![A-Za-z0-9_]|:[0-9A-Fa-f])")
_NOBODYS_ADDRESSES = ("0.", "127.", "255.", "192.168.0.1.", "192.168.1.1.", "8.8.8.8.", "8.8.4.4.", "1.1.1.1.")

_LONG_WORD = re.compile(r"[!-~]{16}")
_ISSUED_KEY = re.compile(
    r"""(?<![\w-])(?:
        (?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|hf_|gsk_|xai-|npm_|AIza)
        [\w-]{16,}+
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b
      | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+
      | -----BEGIN[A-Z ]{1,20}PRIVATE\ KEY-----[\w\s+/=\\]*+(?:-----END[A-Z ]{1,20}PRIVATE\ KEY-----)?
    )""",
    re.VERBOSE | re.ASCII,
)
_KEY_CUE = r"(?:api[ _-]?(?:key|token)|secret(?:[ _-]?(?:access[ _-]?)?key)?|(?:access|auth)[ _-]?token|bearer)"
_CUED_KEY = re.compile(_KEY_CUE + r"""(?:[\s"':=]{1,6}is)?[\s"':=]{1,6}([\w+/-]{16,}+=*)""", re.IGNORECASE | re.ASCII)
_TOKEN_IN_URL = re.compile(r"://([A-Za-z0-9]{20,128}+)@")
_IDENTIFIER = re.compile(
    r"(?:[a-z]+|[A-Z][a-z]+|[A-Z]{2,})(?:[A-Z][a-z]+|[A-Z]{2,4}(?![a-z])|_[A-Za-z]+)++(?:_?[Vv]?\d)?"
)


def find(text: str, label: str = "") -> list[Mention]:
    """Return the personal values in `text`, in order. `label` is the name of the field that holds the text.

    >>> [(mention.kind, mention.value) for mention in find("Order 20481927: call +44 20 7946 0958 or Jo@Example.org")]
    [('phone', '2079460958'), ('email', 'jo@example.org')]
    """
    return without_overlaps(mention for mention in candidates(text, label) if mention.certain)


@lru_cache(maxsize=1024)  # A key, a prompt or a document recurs in many items.
def candidates(text: str, label: str = "") -> tuple[Mention, ...]:
    """Return all that `find` chooses from, overlapping and uncertain mentions included, the best evidence first."""
    if not text.isascii():
        text = _LOOKALIKE.sub(_plain_character, text)
    mentions: list[Mention] = []
    if _LONG_WORD.search(text):
        mentions += _keys(text, label)
    if "@" in text or "%40" in text:
        mentions += emails(text)
    mentions += passwords(text, label)
    if _DOTTED.search(text):
        mentions += _ip_addresses(_IPV4, text, label)
    if _COLONS.search(text):
        mentions += _ip_addresses(_IPV6, text, label)
    if _DIGITS.search(text):
        mentions += numbers(text, label)
    return tuple(sorted(mentions, key=lambda mention: not mention.certain))


def without_overlaps(mentions: Iterable[Mention]) -> list[Mention]:
    """Sort the mentions by position. Of two that overlap, only the one that was given first stays."""
    taken: set[int] = set()
    kept = []
    for mention in mentions:
        if taken.isdisjoint(range(mention.start, mention.end)):
            taken.update(range(mention.start, mention.end))
            kept.append(mention)
    return sorted(kept, key=lambda mention: mention.start)


def _plain_character(match: re.Match[str]) -> str:
    """Return one ASCII character for another script's digit, space or dash, so that positions do not shift."""
    character = match[0]
    if character.isdecimal():
        return str(int(character))
    if character.isspace():
        return " "
    return unicodedata.normalize("NFKC", character) if character >= "\uff01" else "-"


def _ip_addresses(pattern: re.Pattern[str], text: str, label: str) -> Iterator[Mention]:
    for match in pattern.finditer(text):
        try:
            value = str(ipaddress.ip_address(match[0]))
        except ValueError:
            continue
        if f"{value}.".startswith(_NOBODYS_ADDRESSES) or not re.search(r"\d", value):
            continue
        cue = cue_before(text, match.start(), label)
        like_a_version = re.fullmatch(r"\d(\.\d\d?){3}|\d+(\.\d{3})*\.000", value) and cue.kind != "ip_address"
        yield Mention("ip_address", *match.span(), value, not like_a_version and cue != ("other", True))


def _keys(text: str, label: str) -> Iterator[Mention]:
    spans = [match.span() for match in _ISSUED_KEY.finditer(text)]
    spans += [match.span(1) for match in _TOKEN_IN_URL.finditer(text)]
    shift = len(label) + 1
    cued = (match for match in _CUED_KEY.finditer(f"{label}:{text}") if not _is_code(match))
    spans += [(match.start(1) - shift, match.end(1) - shift) for match in cued]
    for start, end in spans:
        key = text[start:end]
        # A placeholder or a run of words (YOUR_API_KEY_HERE, sk-learn-compatible-models) is not random enough.
        if start >= 0 and re.search(r"\d|[a-z][A-Z]|^A[KS]IA|^-----", key):
            yield Mention("api_key", start, end, key)


def _is_code(cued: re.Match[str]) -> bool:
    """Tell whether what follows a key's cue is a call, or the name of a variable, and not the key itself."""
    if cued.string.startswith(("(", "["), cued.end()):
        return True
    # Random letters can be cut into humps too, but into short ones with few vowels.
    name = cued[1]
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    is_wordlike = len(name) >= 3.5 * len(words) and 4 * len(re.findall("[aeiouy]", name.lower())) >= len(name)
    return is_wordlike and bool(_IDENTIFIER.fullmatch(name))
