"""Converts a list or a dictionary as Python prints it to JSON. That is how pandas writes one to a CSV file."""

import ast
import base64
import json
import re
import warnings

_TOKEN = re.compile(
    r"""\s*+(?:
        (?P<text>b?'(?:[^'\\\n]++|\\.)*+'|b?"(?:[^"\\\n]++|\\.)*+")
        | (?P<number>-?\d++(?:\.\d++)?(?:e[+-]?\d++)?)
        | (?P<word>None|True|False|nan)
        | (?P<opening>[\[{(]) | (?P<closing>[\]})]) | (?P<mark>[,:])
    )""",
    re.VERBOSE,
)
_ARRAY = re.compile(r"\s*+(?:array\((?=\[)|,\s*+dtype=[\w'<]++\))")
_IN_JSON = {"None": "null", "nan": "null", "True": "true", "False": "false", "(": "[", ")": "]"}


def as_json(printed: str) -> str | None:
    """Return the JSON, or None if the text holds anything but literals. Bytes become base64.

    numpy prints an array without commas, and pandas reads Parquet's lists as arrays.

    >>> as_json("[{'a': None} {'a': array(['b'], dtype=object)}]"), as_json("[1 2] and more")
    ('[{"a":null},{"a":["b"]}]', None)
    """
    pieces: list[str] = []
    at, end, after_value, has_text = 0, len(printed.rstrip()), False, False
    while at < end:
        if array := _ARRAY.match(printed, at):
            at = array.end()
            continue
        if not (token := _TOKEN.match(printed, at)):
            return None
        at, kind = token.end(), token.lastgroup or ""
        if after_value and kind not in ("closing", "mark"):
            pieces.append(",")
        try:
            pieces.append(_string(token[kind]) if kind == "text" else _IN_JSON.get(token[kind], token[kind]))
        except (SyntaxError, ValueError):
            return None
        after_value, has_text = kind not in ("opening", "mark"), has_text or kind == "text"
    return "".join(pieces) if has_text else None


def _string(literal: str) -> str:
    if "\\" not in literal and literal[0] != "b":
        return json.dumps(literal[1:-1])
    with warnings.catch_warnings(action="ignore"):  # of an escape that Python does not know
        value = ast.literal_eval(literal)
    return json.dumps(base64.b64encode(value).decode() if isinstance(value, bytes) else value)
