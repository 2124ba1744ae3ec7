"""Keys and tokens stay out of every id, message and stored answer."""

import json
import os
import re
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote, unquote

from evalpipe.config.base import expand
from evalpipe.errors import EvalpipeError

HIDDEN = "[secret]"

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)$", re.IGNORECASE)
_USER_INFO = re.compile(r"(?<=://)[^/@\s]+@")
_CREDENTIAL_NAME = re.compile(
    r"(PASSWORD|PASSWD|PASSPHRASE|_PASS|_PWD|SECRET|TOKEN|CREDENTIALS?|(API|ACCESS|PRIVATE|SECRET)_?KEY)(_?\d+)?$", re.I
)
# SORT_KEY and TOKEN_MODEL are named so too, so the value has to look generated.
_POSSIBLE_NAME = re.compile(r"(?!.*(PUBLIC|PUBLISHABLE)).*(KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL)S?(_|$)", re.I)
_GENERATED = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{8}|(?=.*[a-z])(?=.*[A-Z]{2})[A-Za-z]{20}")
_URL_PASSWORD = re.compile(r"[\w+:]+://[^:/@\s]*:([^/\s]+)@")
# One word, one number, or what people give to a local server that asks for no key.
_ORDINARY = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[\d.]+|(?i:not[ _-](needed|required|used)|lm-studio)")
# Shorter values are placeholders such as "none" or "ollama", and hiding those would garble honest outputs.
_SHORTEST = 8
_LONG = 16
_UNNAMED = "a credential in evalpipe.yaml"


def variables(text: str) -> list[str]:
    """Return the environment variables that a piece of configuration names."""
    return _VARIABLE.findall(text)


def unhashed_variables(text: str) -> list[str]:
    """Return the variables that `public` leaves as they are written, other than a URL's user and password."""
    return list(filter(_SECRET_NAME.search, variables(_USER_INFO.sub("", text))))


def public(text: str, where: str) -> str:
    """Return configuration as it is hashed and shown, with its variables filled in unless they are named like secrets.

    >>> public("https://me:pw@host/draft?key=${DRAFT_KEY}", "url")
    'https://host/draft?key=${DRAFT_KEY}'
    """
    filled = _VARIABLE.sub(lambda match: match[0] if _SECRET_NAME.search(match[1]) else expand(match[0], where), text)
    return _USER_INFO.sub("", filled)


def identifying(text: str, where: str) -> str:
    """Return `public` of a text that tells versions apart. A variable that `public` would leave out is an error."""
    if name := next(filter(_SECRET_NAME.search, variables(text)), None):
        raise EvalpipeError(
            f"{where} uses ${{{name}}}, which is named like a secret and so is never hashed: old results would pass "
            "for new ones. Put the value in a variable of another name, such as BUILD_ID."
        )
    return public(text, where)


def secrets_in(text: str) -> list[str]:
    """Return the values that `public` leaves out of `text`."""
    filled = _VARIABLE.sub(lambda match: os.environ.get(match[1], ""), text)
    passwords = [user_info.removesuffix("@").rpartition(":")[2] for user_info in _USER_INFO.findall(filled)]
    return passwords + [os.environ.get(name, "") for name in variables(text) if _SECRET_NAME.search(name)]


def map_text(value: Any, change: Callable[[str], Any]) -> Any:
    """Apply `change` to each text in a JSON value, except its keys."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_text(inner, change) for key, inner in value.items()}
    return [map_text(inner, change) for inner in value] if isinstance(value, list) else value


class Secrets:
    """The values that a callee was given, and those in the environment, which a function or a command can read."""

    def __init__(self, configured: Iterable[str] = ()) -> None:
        given = [value for value in configured if len(value) >= _SHORTEST]
        named = {value: _variable_holding(value) for value in given if _is_distinctive(value)} | _in_environment()
        self._names = {spelling: name for value, name in named.items() for spelling in _spellings(value)}
        self._distinctive = sorted(self._names, key=len, reverse=True)
        self._every = sorted({*self._names, *given}, key=len, reverse=True)

    def hide(self, value: Any) -> Any:
        """Hide the secrets in a message or any JSON value, even a credential that is an ordinary word."""
        return _hidden(value, self._every, set())

    def take_out(self, answer: Any) -> tuple[Any, tuple[str, ...]]:
        """Return an answer without the secrets that it cannot hold by chance, and the names of those that it held."""
        met: set[str] = set()
        hidden = _hidden(answer, self._distinctive, met)
        return hidden, tuple(sorted({self._names[spelling] for spelling in met}))


def _in_environment() -> dict[str, str]:
    """Map each secret value in the environment to the variable that holds it."""
    named: dict[str, str] = {}
    for name, written in sorted(os.environ.items()):
        value = written.strip()
        in_url = _URL_PASSWORD.match(value)
        credentials = [in_url[1], unquote(in_url[1])] if in_url else []
        if _CREDENTIAL_NAME.search(name) or (
            _POSSIBLE_NAME.match(name) and len(value) >= _LONG and _GENERATED.search(value)
        ):
            credentials.append(value)
        named |= dict.fromkeys(filter(_is_distinctive, credentials), f"${name}")
    return named


def _is_distinctive(credential: str) -> bool:
    """Whether an answer that holds this value cannot be using it as an ordinary word or number.

    >>> [_is_distinctive(value) for value in ("Hunter2!x9", "postgres", "not-needed", "12345678", "a1!")]
    [True, False, False, False, False]
    """
    return len(credential) >= _LONG or (len(credential) >= _SHORTEST and not _ORDINARY.fullmatch(credential))


def _variable_holding(value: str) -> str:
    return next((f"${name}" for name, held in sorted(os.environ.items()) if held.strip() == value), _UNNAMED)


def _spellings(value: str) -> set[str]:
    """Return the value as it is, as it looks in a JSON string and as it looks in a URL."""
    in_json = (json.dumps(value, ensure_ascii=escaping)[1:-1] for escaping in (True, False))
    return {value, *in_json, quote(value, safe="", errors="replace")}


def _hidden(value: Any, secrets: list[str], met: set[str]) -> Any:
    if isinstance(value, dict):
        return {_hidden(key, secrets, met): _hidden(inner, secrets, met) for key, inner in value.items()}
    if isinstance(value, list):
        return [_hidden(inner, secrets, met) for inner in value]
    if isinstance(value, str):
        for secret in secrets:
            if secret in value:
                met.add(secret)
                value = value.replace(secret, HIDDEN)
    return value
