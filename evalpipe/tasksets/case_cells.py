"""Keeps a pinned text from becoming a formula in a spreadsheet, in a way that reading undoes."""

import re

_START = r"((?:^|[;,\t\r\n])[\s\"]*)"
_FORMULA, _ESCAPED = re.compile(_START + r"(?='*[=+\-@])"), re.compile(_START + r"'(?='*[=+\-@])")


def escaped(text: str) -> str:
    """
    >>> escaped("=1+1;@a - b"), unescaped(escaped("'=1;-2"))
    ("'=1+1;'@a - b", "'=1;-2")
    """
    return _FORMULA.sub(r"\1'", text)


def unescaped(text: str) -> str:
    return _ESCAPED.sub(r"\1", text)
