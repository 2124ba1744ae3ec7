"""Reads YAML other than evalpipe.yaml in the same way: `no` and `007` stay the text that they are."""

import re
from typing import Any

import orjson
import yaml

from evalpipe.config.base import Unquoted
from evalpipe.config.loading import value_of
from evalpipe.config.project import CONFIG_FILE
from evalpipe.config.yaml_tree import BoundedLoader
from evalpipe.errors import EvalpipeError

NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{0,8}[1-9])?")
"""A number that is written again just as it was read."""
_HASH = "\U0010fffd"
"""A character for private use, which stands for `#` while a cell is parsed."""


class _CellLoader(BoundedLoader):
    """In a cell, `#` is text, as in `contains: issue #42`. YAML would drop it and the rest of its line."""

    def __init__(self, stream: bytes) -> None:
        super().__init__(re.sub(rb"(?<=\S)([ \t]+)#", rb"\1" + _HASH.encode(), stream))

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        node.value = node.value.replace(_HASH, "#")
        return node


def values_in(text: str, where: str, *, in_a_cell: bool = False) -> Any:
    try:
        return value_of(yaml.compose(text.encode(), _CellLoader if in_a_cell else BoundedLoader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark and "\n" in text else ""
        raise EvalpipeError(
            f"{where}{line}: this is not valid YAML ({getattr(error, 'problem', 'a character cannot be read')}). "
            "Quote any value that holds : { } or #."
        ) from None
    except EvalpipeError as error:
        raise EvalpipeError(str(error).replace(CONFIG_FILE, where)) from None


def typed(value: Any) -> Any:
    """Turn the numbers and truth values that were written without quotes into JSON's."""
    if isinstance(value, list):
        return [typed(inner) for inner in value]
    if isinstance(value, dict):
        return {str(key): typed(inner) for key, inner in value.items()}
    if isinstance(value, Unquoted):
        return orjson.loads(str(value)) if value in ("true", "false") or NUMBER.fullmatch(value) else str(value)
    return value
