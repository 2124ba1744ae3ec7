"""The users' own files, and the task set drawn from their logs."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from evalpipe.config.base import KeyProblem, Name, Section, Share, Text, Texts, refuse_unknown
from evalpipe.config.patterns import usable

LOG_FIELDS = (
    "id", "input", "output", "timestamp", "context", "reference", "latency_ms", "cost_usd", "error", "session",
    "system", "tool_calls", "input_tokens", "output_tokens",
)  # fmt: skip


class Table(Section):
    """Files of rows. `fields` gives each of our columns as a SQL expression over theirs."""

    path: Annotated[Texts, Field(min_length=1)]
    fields: dict[str, Text] = {}

    @classmethod
    def expand_shorthand(cls, written: Any) -> Any:
        return {"path": written} if isinstance(written, str | list) else written


class Logs(Table):
    format: Literal["table", "litellm", "otel", "langfuse", "langsmith", "openai"] = "table"
    attributes: dict[Name, Text] = {}
    where: Text | None = None
    join: Table | None = None

    @field_validator("fields")
    @classmethod
    def _known_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        refuse_unknown(fields, LOG_FIELDS, "Others go under attributes.")
        return fields

    @field_validator("attributes")
    @classmethod
    def _unreserved(cls, attributes: dict[str, str]) -> dict[str, str]:
        for name in attributes:
            if name in ("id", "input", "output", "context", "reference", "attributes", "tool_calls"):
                raise KeyProblem(name, f'"{name}" is already a part of an item. Give the attribute another name.')
        return attributes


class Privacy(Section):
    names: Texts = []
    patterns: Annotated[dict[str, Text], AfterValidator(usable)] = {}
    model: Text | None = None


class TaskSet(Section):
    size: Annotated[int, Field(ge=1)] = 300
    strata: Texts = []
    min_per_group: Annotated[int, Field(ge=0)] = 20
    oversample: dict[str, Annotated[float, Field(gt=0)]] = {}
    window_days: Annotated[float, Field(gt=0)] = 90
    sealed_fraction: Annotated[float, Field(ge=0, lt=1)] = 0.3
    rotate_fraction: Share = 0.2
    rotate_cron: Text = "0 6 1 1,4,7,10 *"
    max_openings: Annotated[int, Field(ge=1)] = 10
    seed: int = 0
