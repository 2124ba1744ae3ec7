"""Parses JSON as applications log it, and writes it in one spelling."""

import copyreg
import json
import re
from typing import Any

import orjson

from evalpipe.conversations.python_text import as_json

MOST_DEPTH = 100
REDACTED = ("redacted-by-litellm", "__REDACTED__")
# Half of a surrogate pair, as left by an application that cut a string in the middle of an emoji.
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.", re.IGNORECASE)
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
_EXACT = json.JSONDecoder(
    parse_constant=lambda _: None, parse_int=lambda digits: int(digits) if len(digits) < 19 else digits
)
_VERBATIM = json.JSONDecoder(
    parse_constant=lambda _: None,
    parse_int=lambda digits: int(digits) if len(digits) < 19 else orjson.Fragment(digits),
    parse_float=orjson.Fragment,
)
# A value that holds such digits may be sent to another process.
copyreg.pickle(orjson.Fragment, lambda digits: (orjson.Fragment, (orjson.dumps(digits),)))


def loaded(text: bytes | str) -> Any:
    """Parse JSON as programs write it, with NaN and lone surrogates. Raise ValueError if it is not JSON."""
    try:
        return orjson.loads(text)
    except ValueError:
        raw = text.encode() if isinstance(text, str) else text
        if too_deep(raw):
            raise
        return json.loads(mended(raw), parse_constant=lambda _: None)


def mended(line: bytes) -> bytes:
    r"""Replace each lone surrogate, which JSON allows and UTF-8 does not.

    >>> mended(rb'"\udc00 \ud83d\ude00 \\udc00"')
    b'"\\ufffd \\ud83d\\ude00 \\\\udc00"'
    """
    return _ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], line)


def too_deep(line: bytes) -> bool:
    """Tell whether the JSON is nested more deeply than a parser should be given.

    >>> too_deep(b"[" * 101), too_deep(b'"' + b"[" * 101 + b'"')
    (True, False)
    """
    return _opens_too_many(line) and _opens_too_many(_STRING.sub(b"", line))


def _opens_too_many(line: bytes) -> bool:
    # Every command validates its checks, which import this module.
    import numpy as np

    steps = line.translate(_STEPS, _NOT_BRACKETS)
    return len(steps) > MOST_DEPTH and bool(np.frombuffer(steps, np.int8).cumsum(dtype=np.int32).max() > MOST_DEPTH)


def exact(cell: str | None) -> Any:
    """Parse a cell's JSON. An integer too long for 64 bits is an identifier, and stays text."""
    return None if cell is None else _EXACT.decode(cell)


def nested(value: Any) -> Any:
    """Parse a list or an object that was saved as text, as it must be in a CSV file: as JSON, or as Python prints it.

    >>> nested('["one", 2]'), nested("['one', 'two']"), nested("[see above]")
    (['one', 2], ['one', 'two'], '[see above]')
    """
    return _decoded(value, _EXACT, from_python=True)


def unpacked(value: Any) -> Any:
    """Parse a list or an object that is held as JSON text. Any other value is returned as it is."""
    return _decoded(value, _EXACT, from_python=False)


def verbatim(value: Any, *, from_python: bool = False) -> Any:
    """Parse a list or an object that is held as text, such that `as_text` writes each number with the same digits.

    >>> as_text(verbatim('{"id": 123456789012345678901, "price": 12.50}'))
    '{"id":123456789012345678901,"price":12.50}'
    """
    return _decoded(value, _VERBATIM, from_python=from_python)


def _decoded(value: Any, decoder: json.JSONDecoder, *, from_python: bool) -> Any:
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "{"))):
        return value
    raw = value.encode(errors="replace")
    if value.count("[") + value.count("{") > MOST_DEPTH and too_deep(raw):
        return value
    try:
        return decoder.decode(mended(raw).decode() if "\\ud" in value or "\\uD" in value else value)
    except ValueError:
        if from_python and (spelled := as_json(value)) and (read := _decoded(spelled, decoder, from_python=False)):
            return value if isinstance(read, str) else read
        return value


def parsed(value: Any) -> Any:
    """Parse a value that may have been saved as JSON text, even twice over. Redacted text becomes None."""
    while isinstance(value, str):
        if not value or value in REDACTED:
            return None
        if value[0] not in '[{"' and value != "null":
            break
        try:
            value = loaded(value)
        except ValueError:
            break
    return value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value, default=str).decode()
