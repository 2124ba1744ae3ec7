"""Lays JSON out for reading. It works on the JSON's text, so no digit changes and no repeated key is lost."""

import re
from typing import Any

from evalpipe.conversations.json_text import as_text, loaded, unpacked

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^\s"\[\]{},:]+|[\[\]{},:]')
_LONGEST_ON_ONE_LINE = 60


def is_json(text: str) -> bool:
    """Tell whether the text is a JSON object or list."""
    return not isinstance(unpacked(text), str)


def laid_out(value: Any) -> str:
    r"""Return an object or a list with indentation and without escapes. Other text is returned as it is.

    >>> laid_out('{"city":"K\\u00f6ln","price":12.50}'), laid_out("[see above]")
    ('{"city": "Köln", "price": 12.50}', '[see above]')
    >>> print(laid_out({"steps": "Wait.\nAsk again."}))
    {
      "steps": "Wait.
    Ask again."
    }
    """
    text = as_text(value)
    if not is_json(text):
        return text
    # The members so far of each list or object that is open, outermost first.
    levels = [[""]]
    for token in _TOKEN.findall(text):
        if token in ("[", "{"):
            levels.append([""])
        elif token in ("]", "}"):
            members = levels.pop()
            levels[-1][-1] += _enclosed(members, "[]" if token == "]" else "{}", depth=len(levels) - 1)
        elif token == ",":
            levels[-1].append("")
        elif "\\" in token:
            levels[-1][-1] += f'"{_unescaped(token, depth=len(levels) - 1)}"'
        else:
            levels[-1][-1] += ": " if token == ":" else token
    return levels[0][0]


def _unescaped(string: str, depth: int) -> str:
    """A string may hold JSON in its turn, as a tool call's arguments do."""
    text: str = loaded(string)
    return laid_out(text).replace("\n", "\n" + "  " * depth) if is_json(text) else text


def _enclosed(members: list[str], brackets: str, depth: int) -> str:
    line = ", ".join(members)
    if len(line) <= _LONGEST_ON_ONE_LINE and "\n" not in line:
        return f"{brackets[0]}{line}{brackets[1]}"
    margin = "\n" + "  " * depth
    return f"{brackets[0]}{margin}  " + f",{margin}  ".join(members) + margin + brackets[1]
