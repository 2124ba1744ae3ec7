"""Lets a configuration name functions that are in no file, such as a notebook's lambdas and closures.

What such a function depends on cannot be known: it may read any global, object or service. So the module that stands
for them has new text at each use, which gives every one of them an id that nothing is stored under.
"""

import re
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path, PurePath
from typing import Any

MODULE = "evalpipe_given"
IN_USE: dict[str, dict[str, Callable[..., Any]]] = {}
"""The functions of each evaluation that is under way, by its token."""

_SOURCE = '''"""Written by evalpipe.api.evaluate. Its functions lasted only as long as that call."""

from evalpipe.api.given_functions import IN_USE

globals().update(IN_USE.get("{token}", {{}}))
'''


def name_of(function: object, otherwise: str) -> str:
    """
    >>> name_of(len, "system"), name_of(lambda: 0, "system")
    ('len', 'system')
    """
    name = getattr(function, "__name__", None)
    return name if isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w*", name) else otherwise


class GivenFunctions:
    def __init__(self) -> None:
        self._by_name: dict[str, Callable[..., Any]] = {}

    def named_in(self, value: Any) -> Any:
        """Return the value with "module:name" in place of each function, and text in place of each path."""
        if isinstance(value, Mapping):
            return {key: self.named_in(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self.named_in(inner) for inner in value]
        if isinstance(value, PurePath):
            return str(Path(value).resolve())
        if not callable(value):
            return value
        stem = name_of(value, "function")
        numbered = (f"{stem}_{number}" for number in count(2))
        name = next(name for name in chain([stem], numbered) if name not in self._by_name)
        self._by_name[name] = value
        return f"{MODULE}:{name}"

    @contextmanager
    def importable_from(self, folder: Path) -> Iterator[None]:
        IN_USE[token := uuid.uuid4().hex] = self._by_name
        try:
            (folder / f"{MODULE}.py").write_text(_SOURCE.format(token=token), encoding="utf-8")
            yield
        finally:
            del IN_USE[token]
            sys.modules.pop(MODULE, None)
