"""Systems and judges: the things that get called, and the limits on calling them."""

import shlex
from typing import Annotated, Any, ClassVar

from pydantic import Field, field_validator, model_validator

from evalpipe.config.base import Json, JsonObject, KeyProblem, Section, Text, Texts, refuse_unknown
from evalpipe.config.tables import Table
from evalpipe.errors import either

Function = Annotated[str, Field(pattern=r"^[\w./-]+:[\w.]+$")]
Dollars = Annotated[float, Field(ge=0)]

ANSWER_FIELDS = ("output", "context", "tool_calls", "cost_usd", "finish_reason")
_NOT_DECODING = ("model", "messages", "stream", "tools", "api_key", "api_base", "timeout", "num_retries", "max_retries")


class Price(Section):
    """US dollars per million tokens."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None


class Limits(Section):
    """How calls are paced. None of this can change an answer, so none of it is hashed."""

    concurrency: Annotated[int, Field(ge=1)] = 8
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None
    timeout_s: Annotated[float, Field(gt=0)] = 120
    retries: Annotated[int, Field(ge=0)] = 3


class Callee(Limits):
    """What systems and judges share. Exactly one of the `KINDS` keys says what it is."""

    KINDS: ClassVar[tuple[str, ...]]

    model: Text | None = None
    api_base: Text | None = None
    api_key_env: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")] | None = None
    price: Price | None = None
    prompt: Text | None = None
    decoding: JsonObject = {}
    python: Function | None = None
    recorded: Table | None = None
    version: Text | None = None
    family: Text | None = None

    @property
    def kind(self) -> str:
        """Beside another kind, `model` only declares which model is behind it."""
        return next(kind for kind in self.KINDS if getattr(self, kind) is not None)

    @field_validator("decoding")
    @classmethod
    def _only_decoding(cls, decoding: dict[str, Any]) -> dict[str, Any]:
        for key in decoding:
            if key in _NOT_DECODING:
                raise KeyProblem(key, f'evalpipe sets "{key}" itself, from the keys beside decoding. Remove it here.')
        return decoding

    @model_validator(mode="after")
    def _one_kind(self) -> "Callee":
        given = [kind for kind in self.KINDS if getattr(self, kind) is not None]
        if not given:
            raise ValueError(f"say what it is, with one of {either(self.KINDS)}.")
        if len(given) > 1 and given[1] != "model":
            raise KeyProblem(given[1], f"it has both {given[0]} and {given[1]}. Keep one.")
        return self


class Http(Section):
    url: Text
    method: Text = "POST"
    headers: dict[str, str] = {}
    body: Json = None
    fields: dict[str, Text] = {}

    @field_validator("fields")
    @classmethod
    def _known_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        refuse_unknown(fields, ANSWER_FIELDS)
        return fields


class System(Callee):
    KINDS = ("python", "command", "http", "recorded", "model")

    command: Text | list[str] | None = None
    http: Http | None = None
    tools: Json = None
    retrieval_snapshot: Text | None = None
    post_processing: Function | None = None
    training_files: Texts = []

    @property
    def command_words(self) -> list[str]:
        """Split before any variable is filled in, so that a value with a space in it stays one argument."""
        return shlex.split(self.command) if isinstance(self.command, str) else list(self.command or [])

    @model_validator(mode="after")
    def _a_program(self) -> "System":
        try:
            words = self.command_words
        except ValueError:
            raise KeyProblem("command", "a quote is never closed. Close it, or list the arguments.") from None
        if self.command is not None and not words:
            raise KeyProblem("command", "the command is empty. Name a program.")
        return self

    @model_validator(mode="after")
    def _versioned(self) -> "System":
        if self.kind in ("python", "command", "http") and self.version is None:
            raise ValueError(
                f"evalpipe cannot see behind a {self.kind} system, so it needs a version that changes with its code. "
                'Add version: "${GIT_SHA}", or any text.'
            )
        return self


class Judge(Callee):
    KINDS = ("python", "recorded", "model")

    pairwise: bool = False
    """Whether it chooses between two outputs and gives no labels, so that only `compare` can use it."""

    @classmethod
    def expand_shorthand(cls, written: Any) -> Any:
        return {"model": written} if isinstance(written, str) else written
