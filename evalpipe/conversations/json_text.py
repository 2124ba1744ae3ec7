"""Parses JSON as applications log it."""

import json
import re
from contextlib import suppress
from typing import Any

import orjson

MOST_DEPTH = 100
# Half of a surrogate pair, as left by an application that cut a string in the middle of an emoji.
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.", re.IGNORECASE)
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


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


def exact(as_json: str | None) -> Any:
    """Parse a cell's JSON. An integer too long for 64 bits is an identifier, and stays text."""
    whole = lambda digits: int(digits) if len(digits) < 19 else digits  # noqa: E731
    return None if as_json is None else json.loads(as_json, parse_constant=lambda _: None, parse_int=whole)


def nested(value: Any) -> Any:
    """Parse a list or an object that was saved as JSON text, as it must be in a CSV file."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")) and not too_deep(value.encode()):
        with suppress(ValueError):
            return exact(mended(value.encode()).decode())
    return value
