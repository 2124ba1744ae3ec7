"""Keys and tokens stay out of every id, message and stored answer."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from evalpipe.config.base import expand
from evalpipe.errors import EvalpipeError

HIDDEN = "[secret]"

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)$", re.IGNORECASE)
_USER_INFO = re.compile(r"(?<=://)[^/@\s]+@")
# Shorter values are placeholders such as "none" or "ollama", and hiding those would garble honest outputs.
_SHORTEST_CONFIGURED = 8
_SHORTEST_AMBIENT = 16


def variables(text: str) -> list[str]:
    """The environment variables that a piece of configuration names."""
    return _VARIABLE.findall(text)


def public(text: str, where: str) -> str:
    """Configuration as it is hashed and shown: variables are filled in, except those that are named like a secret.

    >>> public("https://me:pw@host/draft?key=${DRAFT_KEY}", "url")
    'https://host/draft?key=${DRAFT_KEY}'
    """
    filled = _VARIABLE.sub(lambda match: match[0] if _SECRET_NAME.search(match[1]) else expand(match[0], where), text)
    return _USER_INFO.sub("", filled)


def identifying(text: str, where: str) -> str:
    """A text that is there to tell versions apart, which a variable that `public` leaves out would never do."""
    if name := next(filter(_SECRET_NAME.search, variables(text)), None):
        raise EvalpipeError(
            f"{where} uses ${{{name}}}, which is named like a secret and so is never hashed: old results would pass "
            "for new ones. Put the value in a variable of another name, such as BUILD_ID."
        )
    return public(text, where)


def secrets_in(text: str) -> list[str]:
    """The values that `public` leaves out of `text`."""
    filled = _VARIABLE.sub(lambda match: os.environ.get(match[1], ""), text)
    passwords = [found.removesuffix("@").rpartition(":")[2] for found in _USER_INFO.findall(filled)]
    return passwords + [os.environ.get(name, "") for name in variables(text) if _SECRET_NAME.search(name)]


def map_text(value: Any, change: Callable[[str], Any]) -> Any:
    """A JSON value with `change` applied to each text in it, keys apart."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_text(inner, change) for key, inner in value.items()}
    return [map_text(inner, change) for inner in value] if isinstance(value, list) else value


class Secrets:
    """The values that a callee was given, and those in the environment, which a function or a command can read."""

    def __init__(self, configured: Iterable[str] = ()) -> None:
        ambient = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
        values = {value for value in configured if len(value) >= _SHORTEST_CONFIGURED}
        values |= {value for value in ambient if len(value) >= _SHORTEST_AMBIENT}
        self._values = sorted(values, key=len, reverse=True)

    def hide(self, value: Any) -> Any:
        """Any JSON value, without them."""
        if isinstance(value, dict):
            return {self.hide(key): self.hide(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.hide(inner) for inner in value]
        if isinstance(value, str):
            for secret in self._values:
                value = value.replace(secret, HIDDEN)
        return value
