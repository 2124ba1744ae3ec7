"""Tells an environment variable that is a setting, and so part of an id, from a credential or a fact of the machine.

A setting's value goes only into a digest. It is never stored or shown.
"""

import re
from collections.abc import Mapping
from pathlib import Path

_OF_THE_MACHINE = re.compile(
    r"_|(PYTHON|NODE_|LD_LIBRARY_)?PATH|HOME|USER(NAME)?|LOGNAME|HOSTNAME|(OLD)?PWD|SHELL|SHLVL|TERM|COLUMNS|LINES"
    r"|TE?MP(DIR)?|VIRTUAL_ENV|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|(\w+_)?LOG_?LEVEL"
    r"|(XDG|SSH|RUNNER|GITHUB_RUN|CI_JOB|CI_PIPELINE|PYTEST|DAGSTER|EVALPIPE)_\w+"
    # evalpipe sets these itself while it runs.
    r"|LITELLM_(MODE|LOCAL_\w+)|TIKTOKEN_CACHE_DIR|HF_HUB_DISABLE_TELEMETRY",
    re.IGNORECASE,
)
_ALWAYS_A_CREDENTIAL = re.compile(
    r"(?!(.*_)?(MAX|STOP|END|EOS|BOS|PAD|SEP)_TOKEN$).*"
    r"(PASSWORD|PASSWD|PASSPHRASE|_PWD|SECRET|TOKEN|CREDENTIALS?|(DB|SMTP|MAIL|REDIS|ADMIN)_PASS"
    r"|(API|ACCESS|APP|AUTH|CLIENT|ENCRYPTION|LICENSE|MASTER|PRIVATE|SECRET|SESSION|SIGNING|SUBSCRIPTION)_?KEYS?)"
    r"(_?\d+)?",
    re.IGNORECASE,
)
_MAYBE_A_CREDENTIAL = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL)S?(_|\d|$)|(^|_)(AUTH|AUTHORIZATION|BEARER|COOKIE|JWT|PASS|PAT|WEBHOOK)(_|$)",
    re.IGNORECASE,
)
_CREDENTIAL_PREFIX = re.compile(r"sk-|Bearer ")
_PLAIN_WORD = re.compile(r"(([A-Z]?[a-z]{1,14})([A-Z][a-z]{2,14})*|[A-Z]{1,12})\d{0,4}|\d{1,8}[a-z]?")
_CREDENTIAL_INSIDE = re.compile(r"(?<=://)[^/\s]+@|(key|token|secret|password|pwd|sig)=[^&;\s]{8,}", re.IGNORECASE)


def settings_among(variables: Mapping[str, str | None], root: Path) -> dict[str, str]:
    """Return the variables that are settings, without the passwords in URLs and without the project's own folder.

    >>> settings_among({"PROMPT_KEY": "b", "SHOP_KEY": "9fK2mQ7xLp", "DB": "pg://me:pw@db", "HOME": "/a"}, Path("/a"))
    {'PROMPT_KEY': 'b', 'DB': 'pg://db'}
    """
    return {
        name: _CREDENTIAL_INSIDE.sub("", value).replace(str(root), ".")
        for name, value in variables.items()
        if value is not None and not _OF_THE_MACHINE.fullmatch(name) and not _is_credential(name, value.strip())
    }


def _is_credential(name: str, value: str) -> bool:
    """A name such as PROMPT_KEY or SHOP_KEY does not tell. Its value does: a setting is made of words and numbers."""
    if _ALWAYS_A_CREDENTIAL.fullmatch(name) or _CREDENTIAL_PREFIX.match(value):
        return True
    looks_generated = not all(map(_PLAIN_WORD.fullmatch, re.findall(r"[A-Za-z\d]+", value)))
    return bool(_MAYBE_A_CREDENTIAL.search(name)) and looks_generated and len(value) >= 8
