"""Configures systems and judges, and the limits on calling them."""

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
    """The price of the prompt. Tokens that the provider writes to its cache cost 1.25 times this."""
    output: Dollars
    """The price of the reply."""
    cached_input: Dollars | None = None
    """The price of the part of a prompt that is read from the provider's cache. Default: `input`."""


class Limits(Section):
    """How calls are paced. None of this can change an answer, so none of it is hashed."""

    concurrency: Annotated[int, Field(ge=1)] = 8
    """The most calls in flight. Unless it is set, a model or a URL gets from 2 to 64, as its latency allows."""
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None
    """Requests are spaced evenly to keep to this, retries included."""
    timeout_s: Annotated[float, Field(gt=0)] = 120
    """How long one request may take."""
    retries: Annotated[int, Field(ge=0)] = 3
    """How often to try again after a model's or a URL's temporary failure. LiteLLM's own retries are off."""


class Callee(Limits):
    """What systems and judges share. Exactly one of the `KINDS` keys says what it is."""

    KINDS: ClassVar[tuple[str, ...]]

    model: Text | None = None
    """A LiteLLM name to call. Beside another kind, it only says which model is behind that."""
    api_base: Text | None = None
    """Default: `PROVIDER_BASE_URL` or `PROVIDER_API_BASE` in the environment, or else the provider's address."""
    api_key_env: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")] | None = None
    """The variable that holds the key. Default: the provider's usual one, such as `OPENAI_API_KEY`."""
    price: Price | None = None
    """Default: the model's rates in LiteLLM's bundled price file."""
    prompt: Text | None = None
    """A file. A system's is sandboxed Jinja over the item; a judge's is further instructions."""
    decoding: JsonObject = {}
    """Request parameters. No other is sent, not even `temperature`, unless the provider requires it.

    `extra_headers` are sent as headers, and may use `${VARIABLES}`.
    """
    python: Function | None = None
    """A function to call."""
    recorded: Table | None = None
    """Outputs or labels that were made elsewhere."""
    version: Text | None = None
    """Change it with whatever evalpipe cannot see. Without one, a URL is asked afresh by each command."""
    family: Text | None = None
    """The model's family, where its name does not tell. A judge may not judge its own."""

    @property
    def kind(self) -> str:
        """The kind of thing that is called. Beside another kind, `model` only says which model is behind it."""
        return next(kind for kind in self.KINDS if getattr(self, kind) is not None)

    @field_validator("decoding")
    @classmethod
    def _only_decoding(cls, decoding: dict[str, Any]) -> dict[str, Any]:
        for key in decoding:
            if key in _NOT_DECODING:
                raise KeyProblem(key, f'evalpipe sets "{key}" itself, from the keys beside decoding. Remove it here.')
        headers = decoding.get("extra_headers", {})
        if not (isinstance(headers, dict) and all(isinstance(value, str) for value in headers.values())):
            raise KeyProblem("extra_headers", 'give each header a text, as in extra_headers: {X-Variant: "2"}.')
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
    """A template over the item, whose values are percent-encoded."""
    method: Text = "POST"
    """The request's method."""
    headers: dict[str, str] = {}
    """The request's headers. All but credentials are part of the system's id."""
    body: Json = None
    """Each text in it is a template, and the result is sent as JSON. Default: the item."""
    fields: dict[str, Text] = {}
    """Where each key of the envelope lies in the reply, as in `{output: "choices[0].text"}`.

    Default: the whole reply.
    """

    @field_validator("fields")
    @classmethod
    def _known_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        refuse_unknown(fields, ANSWER_FIELDS)
        return fields


class System(Callee):
    KINDS = ("python", "command", "http", "recorded", "model")

    command: Text | list[str] | None = None
    """A program to run for each item, without a shell."""
    http: Http | None = None
    """A request to make for each item."""
    tools: Json = None
    """A model's tools: a list in OpenAI's form, or a `.json` file of one. Default: the logged ones; `[]` for none."""
    max_tool_rounds: Annotated[int, Field(ge=0, le=100)] = 0
    """How often a model is given the logged results of its calls and asked again. With 0 its first reply counts."""
    retrieval_snapshot: Text | None = None
    """The version of what it retrieves from: any text, or a file or folder whose contents are hashed."""
    post_processing: Function | None = None
    """Called as `function(text, item)` on each output, and returns what a system would."""
    training_files: Texts = []
    """Files that it was tuned on. An item that is found in them is left out of a comparison."""
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    """How often it answers each item. An item's score is the mean. Raising it pays only for the new repeats."""
    _listed_under: str | None = None

    @property
    def listed_under(self) -> str | None:
        """The name of the entry whose lists it is one combination of."""
        return self._listed_under

    def as_listed_under(self, name: str) -> "System":
        member = self.model_copy()
        member._listed_under = name
        return member

    @property
    def command_words(self) -> list[str]:
        """The program and its arguments.

        Variables are not filled in yet, so a value with a space stays one argument.
        """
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
    def _loops_only_a_model(self) -> "System":
        if self.max_tool_rounds and self.kind != "model":
            raise KeyProblem(
                "max_tool_rounds",
                f"evalpipe runs the tool loop of a model, and this is a {self.kind} system. Remove max_tool_rounds. "
                "A Python function gets logged results from item.call_tool(name, arguments).",
            )
        return self

    @model_validator(mode="after")
    def _repeatable(self) -> "System":
        if self.recorded and self.repeats > 1:
            raise KeyProblem("repeats", "a recorded system has one output for each item. Remove repeats.")
        return self


class Judge(Callee):
    KINDS = ("python", "recorded", "model")

    pairwise: bool = False
    """Whether it chooses between two outputs and gives no labels, so that only `compare` can use it."""

    @classmethod
    def expand_shorthand(cls, written: Any) -> Any:
        return {"model": written} if isinstance(written, str) else written
