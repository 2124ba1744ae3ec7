"""Adds a row to the text of a file of cases, or sets cells in one. All the other text stays as it is."""

import csv
import io
import json
from collections.abc import Mapping
from typing import Any

import yaml

from evalpipe.tasksets.case_cells import escaped
from evalpipe.traffic.fields import fold

Values = Mapping[str, Any]


def in_json_lines(text: str, values: Values, line: int | None) -> str:
    """`line` counts from 1. Without it the row is a new one, here and below."""
    if line is None:
        return _ended(text) + json.dumps(values, ensure_ascii=False) + _newline(text)
    lines = text.split("\n")
    old = lines[line - 1]
    lines[line - 1] = json.dumps(json.loads(old) | dict(values), ensure_ascii=False) + "\r" * old.endswith("\r")
    return "\n".join(lines)


def in_yaml(text: str, values: Values, number: int | None) -> str:
    tree, newline = yaml.compose(text, yaml.SafeLoader), _newline(text)
    pairs = {name: f"{json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}" for name, value in values.items()}
    if number is None:
        indent = " " * tree.start_mark.column if tree else ""
        return f"{_ended(text)}{indent}- " + f"{newline}{indent}  ".join(pairs.values()) + newline
    assert tree is not None
    case = tree.value[number - 1]
    for key, value in reversed(case.value):
        if key.value in pairs:
            text = text[: key.start_mark.index] + pairs.pop(key.value) + text[value.end_mark.index :]
    first = case.value[0][0].start_mark
    after_each = ", " if case.flow_style else newline + " " * first.column
    return text[: first.index] + "".join(pair + after_each for pair in pairs.values()) + text[first.index :]


def in_csv(text: str, values: Values, row: int | None, header: list[str], separator: str) -> str:
    """A column that the file lacks is added at the end of every row."""
    added = [name for name in values if fold(name) not in map(fold, header)]
    cells = {
        fold(name): escaped(v if isinstance(v, str) else json.dumps(v, ensure_ascii=False))
        for name, v in values.items()
    }
    names, newline = [*header, *added], _newline(text)

    def written(old: list[str]) -> str:
        out, padded = io.StringIO(), [*old, *[""] * (len(names) - len(old))]
        csv.writer(out, delimiter=separator).writerow(
            cells.get(fold(n), cell) for n, cell in zip(names, padded, strict=False)
        )
        return out.getvalue().removesuffix("\r\n") + newline

    lines = io.StringIO(_ended(text), newline="").readlines()
    reader, start, in_table = csv.reader(lines, delimiter=separator), 0, False
    parts = [] if header else [separator.join(added) + newline]
    for number, old in enumerate(reader, 1):
        raw, start = "".join(lines[start : reader.line_num]), reader.line_num
        body = raw.rstrip("\r\n")
        if number == row:
            raw = written(old)
        elif in_table and old:
            raw = body + separator * (len(names) - len(old)) + raw[len(body) :]
        elif [cell.strip() for cell in old[: len(header)]] == header:
            in_table, kept = True, body.rstrip(f"{separator} ") if added else body
            raw = separator.join([kept, *added]) + raw[len(body) :]
        parts.append(raw)
    return "".join(parts) + (written([]) if row is None else "")


def _newline(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


def _ended(text: str) -> str:
    return text if not text or text.endswith("\n") else text + _newline(text)
