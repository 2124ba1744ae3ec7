"""Configures the users' files, what is private in them, and the task set that is drawn from their logs."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator, model_validator

from evalpipe.config.base import KeyProblem, Name, Section, Share, Text, Texts, refuse_unknown
from evalpipe.config.patterns import BUILT_IN_KINDS, usable
from evalpipe.errors import suggest

LOG_FIELDS = (
    "id", "input", "output", "timestamp", "context", "reference", "latency_ms", "cost_usd", "error", "session",
    "system", "tool_calls", "tools", "input_tokens", "output_tokens",
)  # fmt: skip
CASE_FIELDS = ("id", "input", "context", "reference", "checks", "pinned", "note", "names")
ITEM_PARTS = ("id", "input", "output", "context", "reference", "attributes", "tool_calls")


class Table(Section):
    """Files of rows. `fields` gives each of our columns as a SQL expression over theirs."""

    path: Annotated[Texts, Field(min_length=1)]
    """Files, folders or globs. It may stand alone, in place of the mapping."""
    fields: dict[str, Text] = {}
    """Each of our columns as a DuckDB expression over yours. Default: the column of the same name."""

    @classmethod
    def expand_shorthand(cls, written: Any) -> Any:
        return {"path": written} if isinstance(written, str | list) else written


class Logs(Table):
    format: Literal["table", "litellm", "otel", "langfuse", "langsmith", "mlflow", "openai"] = "table"
    """`table` has a row for each request. The others are formats of traces."""
    turns: Literal["last", "all"] = "last"
    """With `all`, each assistant turn of a conversation is a request of its own: a step."""
    attributes: dict[Name, Text] = {}
    """DuckDB expressions whose values strata, prompts, checks and conditions may use."""
    where: Text | None = None
    """A DuckDB condition that picks the requests that count."""
    join: Table | None = None
    """Columns that arrive later, matched by the request's id."""

    @field_validator("fields")
    @classmethod
    def _known_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        refuse_unknown(fields, LOG_FIELDS, "Others go under attributes.")
        return fields

    @field_validator("attributes")
    @classmethod
    def _unreserved(cls, attributes: dict[str, str]) -> dict[str, str]:
        for name in attributes:
            if name in ITEM_PARTS:
                raise KeyProblem(name, f'"{name}" is already a part of an item. Give the attribute another name.')
        return attributes


class Cases(Table):
    """A CSV, JSON Lines, YAML or workbook file with a row for each case."""

    attributes: dict[Name, Text] | None = None
    """DuckDB expressions whose values prompts, checks and conditions may use. Default: every other column."""

    @field_validator("fields")
    @classmethod
    def _known_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        refuse_unknown(fields, CASE_FIELDS, "Others go under attributes.")
        return fields

    @field_validator("attributes")
    @classmethod
    def _unreserved(cls, attributes: dict[str, str] | None) -> dict[str, str] | None:
        for name in {*CASE_FIELDS, *ITEM_PARTS}.intersection(attributes or ()):
            raise KeyProblem(name, f'"{name}" is already a part of a case. Give the attribute another name.')
        return attributes


class Keep(Section):
    kinds: Texts = []
    """Kinds of value, such as `email` or `phone`, or the names of your own patterns."""
    fields: Texts = []
    """Attributes and JSON keys. What one of them holds stays throughout its item and that item's outputs."""


class Privacy(Section):
    enabled: bool = True
    """False replaces nothing, for data with nothing personal in it. `no_pii` still checks the outputs."""
    keep: Keep = Keep()
    """What stays as it is written, because a system's tools need it. It is stored, and sent to systems and judges."""
    names: Texts = []
    """The log fields that hold people's names."""
    patterns: Annotated[dict[str, Text], AfterValidator(usable)] = {}
    """Your own kinds of value, as RE2 patterns."""
    model: Text | None = None
    """A local model that finds unlisted names and addresses: `default`, a Hugging Face name or a folder."""
    media: bool = False
    """Whether pictures, sound and files are stored, and sent to systems and judges. They cannot be pseudonymised."""

    @model_validator(mode="after")
    def _keeps_known_kinds(self) -> "Privacy":
        known = [*BUILT_IN_KINDS, *self.patterns]
        for kind in self.keep.kinds:
            if kind not in known:
                raise KeyProblem("keep", f'"{kind}" is no kind of personal value. {suggest(kind, known)}')
        return self


class TaskSetSettings(Section):
    size: Annotated[int, Field(ge=1)] = 300
    """Distinct items, sealed ones included; every item if the logs hold fewer."""
    strata: Texts = []
    """The log columns, attributes or built-in attributes whose values divide the traffic."""
    topics: Annotated[int, Field(ge=1, le=200)] = 24
    """The most values that the built-in stratum `topic` has. Small logs get fewer."""
    topic_model: Text | None = None
    """A local sentence model that finds better topics: `default`, a folder, or a name on the Hugging Face Hub."""
    min_per_group: Annotated[int, Field(ge=0)] = 20
    """The open items that each group gets at least, as far as they fit."""
    oversample: dict[str, Annotated[float, Field(gt=0)]] = {}
    """By group, a factor on its share of the items, as in `{intent=fraud: 3}`. Weights undo it."""
    window_days: Annotated[float, Field(gt=0)] = 90
    """The traffic to draw from, back from the newest request."""
    sealed_fraction: Annotated[float, Field(ge=0, lt=1)] = 0.3
    """The share of the items that only a release sees."""
    reserve: Annotated[int, Field(ge=0)] | Literal["auto"] = "auto"
    """Further requests, which a gate judges only as far as its verdict needs. `auto` draws enough to show the gate's
    tolerances, and 0 draws none."""
    rotate_fraction: Share = 0.2
    """The share of the items, oldest first, that a rotation replaces."""
    rotate_cron: Text = "0 6 1 1,4,7,10 *"
    """When `evalpipe ui` rotates the set, in UTC."""
    max_openings: Annotated[int, Field(ge=1)] = 10
    """From so many releases on the same sealed items, a verdict asks for a rotation."""
    seed: int = 0
    """The same logs, settings and seed give the same set."""
