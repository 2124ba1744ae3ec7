"""An attempt is one `system_id` that a name has stood for. These rules tell how two of them are related."""

import re
from collections.abc import Mapping

from evalpipe.systems.system import System

_START = re.compile(r"( under \S+==\S+)?( fresh \d+)?$")
_FRESH = re.compile(r" fresh \d+$")
_VERSION = re.compile(r" version .*(?= [0-9a-f]{16}( with media)?$)")


def is_another_start(first: System, second: System) -> bool:
    """Whether nothing sets the two apart but the time at which they were asked, and the libraries of that time."""
    return without_start(first.elements) == without_start(second.elements)


def is_asked_again(first: System, second: System) -> bool:
    """Whether one is another start of the other with the same libraries. An upgrade is an attempt of its own."""
    one, other = (_FRESH.sub("", system.elements["model"]) for system in (first, second))
    return one == other and is_another_start(first, second)


def is_same_service(first: System, second: System) -> bool:
    """Whether the two send the same requests to the same URL or program, whatever their versions say."""
    tuples = [without_start(system.elements) for system in (first, second)]
    one, other = (elements | {"model": _VERSION.sub("", elements["model"])} for elements in tuples)
    return one == other


def without_start(elements: Mapping[str, str]) -> dict[str, str]:
    """
    >>> without_start({"model": "app:reply 9f under openai==2.1.0 fresh 3"})
    {'model': 'app:reply 9f'}
    """
    return {**elements, "model": _START.sub("", elements["model"])}
