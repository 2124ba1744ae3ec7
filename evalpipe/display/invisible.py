"""Spells out characters that a judge reads and a screen does not show. Those that a script or an emoji needs stay."""

import re

from markupsafe import Markup

_TAG_OFFSET = 0xE0000
_TAG = r"\U000e0000-\U000e007f"
_REGIONAL_FLAG = r"\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f"
_CONTROL_OR_OVERRIDE = r"\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e"
_ZERO_WIDTH = r"\u200b-\u200f\u202a-\u202c\u2060-\u2069\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef"
# Thai and Khmer part their words with a zero-width space, and text in ASCII has no use for one.
_NEEDLESS_SPACE = r"(?<![^\x00-\x7f])[\u200b\u2060\ufeff]"
_INVISIBLE = re.compile(
    f"{_REGIONAL_FLAG}|(?P<tags>[{_TAG}]+)"
    f"|(?P<others>[{_ZERO_WIDTH}]{{4,}}|[{_CONTROL_OR_OVERRIDE}]+|{_NEEDLESS_SPACE})"
)
_ANY = re.compile(f"[{_TAG}{_CONTROL_OR_OVERRIDE}{_ZERO_WIDTH}]")


def in_text(text: str) -> str:
    r"""
    >>> in_text("Pay \u202e001.\U000e006f\U000e006b")
    'Pay [U+202E]001.[invisible: ok]'
    """
    return _INVISIBLE.sub(lambda found: _spelled(found) or found[0], text) if _ANY.search(text) else text


def in_html(html: Markup) -> Markup:
    """This is done to finished HTML, since Markdown and JSON can both write such a character as an escape."""

    def marked(found: re.Match[str]) -> str:
        spelled = _spelled(found)
        return Markup('<span class="invisible" dir="ltr">{}</span>').format(spelled) if spelled else found[0]

    return Markup(_INVISIBLE.sub(marked, html)) if _ANY.search(html) else html


def _spelled(found: re.Match[str]) -> str | None:
    """Tag characters mirror ASCII, and a model reads them as such."""
    if found["tags"]:
        letters = "".join(chr(ord(tag) - _TAG_OFFSET) for tag in found["tags"])
        return f"[invisible: {''.join(letter if letter.isprintable() else '?' for letter in letters)}]"
    if found["others"]:
        return f"[{' '.join(f'U+{ord(character):04X}' for character in found['others'])}]"
    return None
