"""A way to fail that a model found in people's notes, and the dimension that would measure it."""

from dataclasses import dataclass
from typing import Any

from evalpipe.config.rules import FAIL, PASS

CHECKS = {
    "is_json": "the output is not valid JSON",
    "length": "the output has more words than a limit; check_value is the limit",
    "contains_none": "the output holds a certain phrase; check_value is the phrase",
    "language": "the output is in the wrong language; check_value is the right one's code, such as en",
    "no_refusal": "the output declines the task",
    "no_placeholders": "a placeholder such as [Your Name] is left in the output",
    "no_truncation": "the output is cut off",
    "no_pii": "the output gives away personal data",
    "numbers_in_context": "the output has a number that neither the input nor the context has",
    "links_in_context": "the output has a link that neither the input nor the context has",
    "citations_in_context": "the output cites a document that it was not given",
    "valid_tool_calls": "a tool call does not fit the tool's definition",
    "no_repeated_call": "the same tool call is made twice",
}
"""The checks that a model may propose, each with the failure that it finds. None runs code or reads a file."""


@dataclass(frozen=True, slots=True)
class Failure:
    name: str
    question: str
    fails: str
    """What one can see in an output that fails in this way."""
    partly: str
    """What one can see in a milder case. It is empty if there is none."""
    passes: str
    check: str = ""
    check_value: str = ""

    @property
    def anchored(self) -> dict[str, Any]:
        """The dimension for raters and a judge, as evalpipe.yaml would have it."""
        anchors = {FAIL: self.fails, "partial": self.partly, PASS: self.passes}
        return {"question": self.question, "anchors": {label: text for label, text in anchors.items() if text}}

    @property
    def checked(self) -> dict[str, Any] | None:
        """The dimension as a check, if the model named one. It may yet be invalid, or find the wrong outputs."""
        value = self.check_value
        options = {
            "length": {"max": int(value) if value.isdecimal() else value, "unit": "words"},
            "contains_none": {"values": [value], "ignore_case": True},
            "language": {"codes": [value]},
        }
        if self.check not in CHECKS:
            return None
        return {"check": {self.check: options[self.check]} if self.check in options else self.check}
