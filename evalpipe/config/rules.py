"""What an output is held to: checks, the rubric and the gate's policy."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from evalpipe.config.base import Json, KeyProblem, Name, Section, Share, Text, Texts
from evalpipe.config.callables import Function
from evalpipe.errors import either, suggest

_OWN_OPTIONS = {"json_schema": ["schema"], "no_refusal": [], "no_pii": ["allow"]}
_SHARED_OPTIONS = ["name", "when", "max_rate", "warn"]


class Check(Section):
    """One entry of `checks`: `kind`, `kind: first option` or `kind: {options}`."""

    kind: str
    name: Name | None = None
    when: Text | None = None
    max_rate: Share = 0
    warn: bool = False
    json_schema: Json = Field(None, alias="schema")
    allow: Texts = []

    @classmethod
    def expand_shorthand(cls, written: Any) -> Any:
        if isinstance(written, str):
            written = {written: None}
        if not isinstance(written, dict) or not written:
            return written
        kind = next((key for key in written if key not in _SHARED_OPTIONS), "")
        if kind not in _OWN_OPTIONS:
            raise KeyProblem(kind, f'unknown check "{kind}". {suggest(kind, _OWN_OPTIONS)}')
        own, value = _OWN_OPTIONS[kind], written[kind]
        if value is not None and not isinstance(value, dict):
            if not own and value not in ("true", True):
                raise KeyProblem(kind, f"{kind} takes no value. Write it alone, or with {either(_SHARED_OPTIONS)}.")
            value = dict.fromkeys(own[:1], value)
        options = {**(value or {}), **{key: inner for key, inner in written.items() if key != kind}}
        for key in options:
            if key not in own + _SHARED_OPTIONS:
                raise KeyProblem(key, f'unknown key "{key}". {suggest(key, own + _SHARED_OPTIONS)}')
        if kind == "json_schema" and options.get("schema") is None:
            raise KeyProblem(kind, "json_schema needs a schema. Write json_schema: path/to/schema.json")
        return {"kind": kind, **options}


class Paraphrase(Section):
    """The same dimension in other words, to test a judge with. What is left out stays as it is."""

    question: Text | None = None
    anchors: dict[Text, Text] = {}

    @classmethod
    def expand_shorthand(cls, written: Any) -> Any:
        return {"question": written} if isinstance(written, str) else written


class Dimension(Section):
    question: Text
    anchors: dict[Text, Text]
    when: Text | None = None
    python: Function | None = None
    paraphrase: Paraphrase | None = None

    @field_validator("anchors")
    @classmethod
    def _a_scale(cls, anchors: dict[str, str]) -> dict[str, str]:
        if len({label.casefold() for label in anchors}) < max(len(anchors), 2):
            raise ValueError("a dimension needs at least two anchors, worst first, whose labels differ beyond case.")
        return anchors

    @model_validator(mode="after")
    def _the_same_labels(self) -> "Dimension":
        for label in self.paraphrase.anchors if self.paraphrase else ():
            if label not in self.anchors:
                raise KeyProblem("paraphrase", f'"{label}" is not one of the anchors. {suggest(label, self.anchors)}')
        return self

    @property
    def paraphrased(self) -> "Dimension":
        other = self.paraphrase or Paraphrase()
        return Dimension(question=other.question or self.question, anchors=self.anchors | other.anchors)

    def score(self, label: str) -> float:
        """A label's rank, scaled to 0..1."""
        return list(self.anchors).index(label) / (len(self.anchors) - 1)

    def label_for(self, written: str) -> str | None:
        """The anchor's label that `written` spells, whatever its case and surrounding space."""
        wanted = written.strip().casefold()
        return next((label for label in self.anchors if label.casefold() == wanted), None)


Delta = Share | Literal["auto"]


class Policy(Section):
    """The `gate` section."""

    baseline: Name | None = None
    judge: Name | None = None
    second_judge: Name | None = None
    delta: Delta = "auto"
    delta_group: Delta = "auto"
    p95_latency_ms: Annotated[float, Field(gt=0)] | None = None
    cost_per_task_usd: Annotated[float, Field(ge=0)] | None = None
    min_kappa: Share = 0.6
    require_qualified_judge: bool = True
