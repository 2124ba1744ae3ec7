"""Reads a class or a probability. An output that is neither fails a check, and so never becomes a score."""

import re

from evalpipe.checks.kind import Finding, kind
from evalpipe.checks.subject import Subject, Undecidable, as_text, shown

Prediction = bool | float
"""Whether it is the positive class, or the probability of that."""


def prediction_in(value: object, positive: str, negative: str) -> Prediction:
    """Read the prediction, or raise Undecidable.

    >>> [prediction_in(value, "fraud", "fine") for value in (" Fraud", "fine", "1e-3", 1)]
    [True, False, 0.001, 1.0]
    """
    text = as_text(value).strip().casefold()
    for name, is_positive in ((positive, True), (negative, False)):
        if text == name.strip().casefold():
            return is_positive
    if re.fullmatch(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text, re.ASCII) and float(text) <= 1:
        return float(text)
    raise Undecidable(shown(value))


@kind("to be {positive}, {negative} or a probability from 0 to 1")
def prediction(subject: Subject, positive: str = "true", negative: str = "false") -> Finding:
    """It is one of the classes, or a probability from 0 to 1. `predictions` adds this check by itself."""
    prediction_in(subject.value, positive, negative)
    return True
