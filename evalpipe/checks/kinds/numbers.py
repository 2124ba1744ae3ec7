"""Checks on a number."""

import re
from typing import Annotated

from pydantic import Field

from evalpipe.checks.kind import REFERENCE, Finding, kind
from evalpipe.checks.numerals import in_digits
from evalpipe.checks.subject import Subject, Undecidable, shown

Tolerance = Annotated[float, Field(ge=0)]

# A sign may stand before a currency's symbol: -$5. Chinese and Japanese put no space before a number.
_NUMBER = r"(?<![^\W\u3040-\u9fff])(?<!\.)(?:(-|(?i:minus|negative) )[$€£¥₹]?)?(\d+(?:[.,]\d+)*|\.\d+)([eE][-+]?\d+)?"
_GROUPING = r"(?<=\d)[\u00a0\u2009\u202f'’](?=\d{3}(?!\d))"
# 10² is a power or a footnote, and so cannot be read.
_POWER = r"\d[⁻⁰¹²³⁴-⁹]"
# Binary fractions make 1.1 - 1.0 a little more than 0.1.
_ROUNDING = 1e-15


def _number_in(subject: Subject) -> float:
    from evalpipe.privacy.pseudonym_forms import with_pseudonyms_as

    if type(subject.value) in (int, float):
        return subject.value  # type: ignore[no-any-return]
    text = with_pseudonyms_as(subject.value, lambda _: " ") if isinstance(subject.value, str) else ""
    numbers = [] if re.search(_POWER, text) else re.findall(_NUMBER, in_digits(re.sub(_GROUPING, ",", text)))
    if len(numbers) == 1 and re.fullmatch(r"(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?", numbers[0][1]):
        sign, digits, exponent = numbers[0]
        return float("-" * bool(sign) + digits.replace(",", "") + exponent)
    raise Undecidable(f"{shown(subject.value)}, which is not one number")


@kind("to be {value}[, give or take {tolerance}][, or a share of {relative} either way]")
def number(
    subject: Subject, value: float = REFERENCE, tolerance: Tolerance | None = None, relative: Tolerance | None = None
) -> Finding:
    """It is within the larger tolerance. Text must hold one number, whose decimal mark is a point: `$1,200.50`.

    Both this check and `between` read `minus 8`, `3½`, `3 and a half`, `5 million`, `$5m` and `500万` as their values,
    and `5m` or `5 km` as 5. Text such as `1,5`, `5–8`, `4/5` or `10²` is not one number, and fails.
    """
    allowed = max(tolerance or 0, (relative or 0) * abs(value))
    return abs(_number_in(subject) - value) <= allowed + _ROUNDING * max(abs(value), allowed)


@kind("to be a number[ from {min}][ up to {max}]", needs_one_of=("min", "max"))
def between(subject: Subject, min: float | None = None, max: float | None = None) -> Finding:
    """It is a number in that range, ends included."""
    value = _number_in(subject)
    return (min is None or value >= min) and (max is None or value <= max)
