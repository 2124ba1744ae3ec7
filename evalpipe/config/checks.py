"""Holds the entries of `checks` as they are written. `checks.options` validates each against its kind."""

import re
from typing import Any

from pydantic import Field, field_validator

from evalpipe.config.base import KeyProblem, Name, Section, Share, Text

SHARED_KEYS = ("field", "not", "name", "when", "max_rate", "warn")
NEGATION = "not_"

_PATH = r"(\$\.?)?(?:[^.\[\]]+|\[(?:-?\d+|\*)\])(?:\.[^.\[\]]+|\[(?:-?\d+|\*)\])*"


class Check(Section):
    """`kind`, `kind: first option` or `kind: {options}`. Options may also stand beside the kind."""

    kind: str
    value: Any = None
    """What follows the kind, unless that is a mapping."""
    options: dict[str, Any] = {}
    field: Text | None = None
    """A path into a JSON output, as in `price.amount` or `tags[0]`. With `lines[*].sku`, every entry must pass."""
    negated: bool = Field(False, alias="not")
    """Negate it. `not_contains: x` says the same."""
    name: Name | None = None
    """Its name in results. Default: the field and the kind. Namesakes are numbered, as in `json_schema_2`."""
    when: Text | None = None
    """A DuckDB condition that picks the items. Default: all."""
    max_rate: Share = 0
    """The share of checked outputs that may fail. It counts items, unweighted."""
    warn: bool = False
    """Report a failure without blocking."""

    @classmethod
    def expand_shorthand(cls, written: Any) -> Any:
        if isinstance(written, str):
            written = {written: None}
        if not isinstance(written, dict):
            return written
        kind = next((key for key in written if key not in SHARED_KEYS), None)
        if kind is None:
            raise ValueError("this entry names no kind of check. Add one, as in contains: Hello.")
        beside = {key: inner for key, inner in written.items() if key != kind}
        within, value = (written[kind], None) if isinstance(written[kind], dict) else ({}, written[kind])
        for key in within.keys() & beside.keys():
            raise KeyProblem(key, f'"{key}" is given twice. Remove one.')
        given = {key: inner for key, inner in (within | beside).items() if inner is not None}
        shared = {key: given.pop(key) for key in SHARED_KEYS if key in given}
        if kind.startswith(NEGATION):
            if "not" in shared:
                raise KeyProblem("not", f"{kind} is negated already. Remove not.")
            shared["not"] = True
        return {"kind": kind.removeprefix(NEGATION), "value": value, "options": given, **shared}

    @field_validator("field")
    @classmethod
    def _a_path(cls, field: str) -> str:
        if not re.fullmatch(_PATH, field):
            raise ValueError(f'"{field}" is not a path. Write one like price.amount, tags[0] or lines[*].sku.')
        return field

    @property
    def default_name(self) -> str:
        return "_".join([*re.findall(r"\w+", self.field or ""), NEGATION * self.negated + self.kind])

    @property
    def allow(self) -> list[str]:
        """The personal values that this check lets through."""
        written = self.options.get("allow", self.value) if self.kind == "no_pii" else None
        return [str(value) for value in (written if isinstance(written, list) else [written]) if value]
