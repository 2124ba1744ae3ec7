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


def _number_in(it: Subject) -> float:
    from evalpipe.privacy.pseudonym_forms import with_pseudonyms_as

    if type(it.value) in (int, float):
        return it.value  # type: ignore[no-any-return]
    text = with_pseudonyms_as(it.value, lambda _: " ") if isinstance(it.value, str) else ""
    found = [] if re.search(_POWER, text) else re.findall(_NUMBER, in_digits(re.sub(_GROUPING, ",", text)))
    if len(found) == 1 and re.fullmatch(r"(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?", found[0][1]):
        sign, digits, exponent = found[0]
        return float("-" * bool(sign) + digits.replace(",", "") + exponent)
    raise Undecidable(f"{shown(it.value)}, which is not one number")


@kind("to be {value}[, give or take {tolerance}][, or a share of {relative} either way]")
def number(
    it: Subject, value: float = REFERENCE, tolerance: Tolerance | None = None, relative: Tolerance | None = None
) -> Finding:
    """It is within the larger tolerance. Text must hold one number, whose decimal mark is a point: `$1,200.50`."""
    allowed = max(tolerance or 0, (relative or 0) * abs(value))
    return abs(_number_in(it) - value) <= allowed + _ROUNDING * max(abs(value), allowed)


@kind("to be a number[ from {min}][ up to {max}]", needs_one_of=("min", "max"))
def between(it: Subject, min: float | None = None, max: float | None = None) -> Finding:
    """It is a number in that range, ends included."""
    found = _number_in(it)
    return (min is None or found >= min) and (max is None or found <= max)
