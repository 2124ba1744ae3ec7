"""Validates the users' own patterns for personal data. RE2 never backtracks, so none of them can hang a run."""

import re
from typing import Any

from evalpipe.config.base import KeyProblem

BUILT_IN_KINDS = (
    "contact",
    "address",
    "email",
    "phone",
    "card",
    "iban",
    "national_id",
    "ip_address",
    "api_key",
    "password",
)


def compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern, options)


def usable(patterns: dict[str, str]) -> dict[str, str]:
    import re2

    for name, pattern in patterns.items():
        if not re.fullmatch("[a-z]+(_[a-z]+)*", name):
            raise KeyProblem(name, f'"{name}" cannot name a pattern. Use words in lower case, as in customer_id.')
        try:
            matches_nothing = compiled(pattern).fullmatch("")
        except re2.error as error:
            raise KeyProblem(
                name,
                f"this is no RE2 pattern ({error.args[0].decode(errors='replace')}). RE2 has no look-around and no "
                "back-references; to replace only a part of a match, put (?P<value>...) around it.",
            ) from None
        if matches_nothing:
            raise KeyProblem(name, "this pattern matches an empty text. Make it ask for at least one character.")
    return patterns
