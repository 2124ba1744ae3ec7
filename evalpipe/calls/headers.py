"""Configured request headers. Every one can change an answer and is part of an id, except for a credential."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalpipe.calls.environment import settings_read
from evalpipe.calls.secrets import HIDDEN, public, secrets_in, unhashed_variables, variables
from evalpipe.config.base import expand
from evalpipe.config.callables import Callee, System
from evalpipe.errors import EvalpipeError

EXTRA_HEADERS = "extra_headers"
"""The key under `decoding` that holds a model's headers."""

# The name's last word decides, so that X-Author, X-Max-Tokens, X-Auth-Mode and X-Routing-Key are no credentials.
_CREDENTIAL_NAME = re.compile(
    r"(auth|authorization|authentication|token|secret|password|signature|credentials?|jwt|bearer"
    r"|(^x|^|api|access|app|application|auth|client|functions|license|master|private|secret|subscription)[-_]?key)$",
    re.IGNORECASE,
)
_MAYBE_SECRET_NAME = re.compile("auth|key|token|sess|cookie", re.IGNORECASE)
_SESSION_COOKIE = re.compile(r"sess|(^|[._-])sid$|csrf|xsrf", re.IGNORECASE)
_LONE_VARIABLE = re.compile(r"((?:Bearer|Basic|Token) )?\$\{\w+\}", re.IGNORECASE)


def identifying_headers(headers: Mapping[str, str], where: str) -> dict[str, str]:
    """Return the headers as an id holds them: without credentials, and with the other variables filled in.

    >>> identifying_headers({"X-Variant": "b", "X-Api-Key": "k1", "Cookie": "arm=new; session=s1"}, "headers")
    {'x-variant': 'b', 'cookie': 'arm=new'}
    """
    identifying = {}
    for name, written in headers.items():
        if name.lower() == "cookie":
            cookies = [cookie.strip() for cookie in public(written, where).split(";")]
            if kept := [cookie for cookie in cookies if not _is_credential_cookie(cookie, where)]:
                identifying["cookie"] = "; ".join(kept)
        elif not _is_credential(name, written, where):
            identifying[name.lower()] = public(written, where).strip()
    return identifying


def identifying_decoding(decoding: Mapping[str, Any], where: str) -> Mapping[str, Any]:
    """Return `decoding` as an id holds it. A credential among its headers counts only by its variable's name."""
    if not (headers := decoding.get(EXTRA_HEADERS)):
        return decoding
    identifying = identifying_headers(headers, f"{where}.decoding.{EXTRA_HEADERS}")
    hashed = {
        name: identifying.get(name.lower(), written if variables(written) else HIDDEN)
        for name, written in headers.items()
    }
    return {**decoding, EXTRA_HEADERS: hashed}


def settings_named_like_secrets(config: Callee, root: Path) -> dict[str, list[str]]:
    """Return the variables of a request that `public` leaves out though they are settings, as PROMPT_KEY=b is."""
    http = config.http if isinstance(config, System) else None
    headers = {**config.decoding.get(EXTRA_HEADERS, {}), **(http.headers if http else {})}
    texts = [config.model or "", config.api_base or "", *([http.url, json.dumps(http.body)] if http else [])]
    texts += [written for name, written in headers.items() if not _CREDENTIAL_NAME.search(name)]
    return settings_read(root, [name for text in texts for name in unhashed_variables(text)], [])


def sent_headers(headers: Mapping[str, str], where: str) -> dict[str, str]:
    """Return the headers with every variable filled in."""
    sent = {name: expand(value, where).strip() for name, value in headers.items()}
    if not all(value.isprintable() for value in sent.values()):
        raise EvalpipeError(f"{where}: a value holds a line break or a control character. Remove it.")
    return sent


def credentials_in(headers: Mapping[str, str], where: str) -> list[str]:
    """Return the values that must never be stored: each credential, with and without a scheme such as Bearer."""
    identifying, credentials = identifying_headers(headers, where), []
    for name, value in sent_headers(headers, where).items():
        credentials += secrets_in(headers[name])
        if name.lower() == "cookie":
            cookies = [cookie.strip() for cookie in value.split(";")]
            credentials += [cookie.partition("=")[2] for cookie in cookies if _is_credential_cookie(cookie, where)]
        if name.lower() not in identifying:
            credentials += [value, value.rpartition(" ")[2]]
        if name.lower() not in identifying or _MAYBE_SECRET_NAME.search(name):
            credentials += [expand(f"${{{variable}}}", where).strip() for variable in variables(headers[name])]
    return credentials


def _is_credential(name: str, written: str, where: str) -> bool:
    if _CREDENTIAL_NAME.search(name):
        return True
    # `public` leaves a variable as it is written only if it is named like a secret.
    return bool(_LONE_VARIABLE.fullmatch(written.strip())) and public(written, where) == written


def _is_credential_cookie(cookie: str, where: str) -> bool:
    name, _, value = cookie.partition("=")
    return not value or bool(_SESSION_COOKIE.search(name)) or _is_credential(name, value, where)
