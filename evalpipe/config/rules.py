"""Configures what an output is held to beside the checks: the rubric and the gate's policy."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from evalpipe.config.anchor_order import shows_worst_first
from evalpipe.config.base import JsonObject, KeyProblem, Name, Section, Share, Text
from evalpipe.config.callables import Function
from evalpipe.config.checks import Check
from evalpipe.errors import suggest

FAIL, PASS, ABSTAINED = "fail", "pass", "abstained"
"""The labels of a dimension that is a check. The last has no score."""


class Paraphrase(Section):
    """The same dimension in other words, to test a judge with. What is left out stays as it is."""

    question: Text | None = None
    """The question in other words. It may stand alone, in place of the mapping."""
    anchors: dict[Text, Text] = {}
    """By label, an anchor in other words."""

    @classmethod
    def expand_shorthand(cls, written: Any) -> Any:
        return {"question": written} if isinstance(written, str) else written


class Dimension(Section):
    question: Text
    """What a judge or a rater is asked about one output. A `check` needs none."""
    anchors: dict[Text, Text] = {}
    """By label, what one can observe, worst first. With none, `python` returns a number from 0 to 1."""
    worst: Text | None = None
    """The first anchor's label, to confirm the order where evalpipe doubts it."""
    when: Text | None = None
    """A DuckDB condition that picks the items. Default: all."""
    critical: bool = False
    """With `true`, one item that falls to the worst anchor blocks, once further tries confirm it."""
    python: Function | None = None
    """Computes the dimension as `function(item, output)`, in place of the judge."""
    check: Check | None = None
    """Computes the dimension as pass or fail, in place of the judge. It is written like an entry of `checks`."""
    options: JsonObject = {}
    """Keyword arguments for `python`, or the options of `check`."""
    paraphrase: Paraphrase | None = None
    """Another wording, with which `qualify` probes the judge."""

    @classmethod
    def expand_shorthand(cls, written: Any) -> Any:
        """Gather a check's options, which may stand within it, under `options` or beside it."""
        if not isinstance(written, dict) or not (check := written.get("check")):
            return written
        own = {key: value for key, value in written.items() if key in cls.model_fields and key != "options"}
        options = written.get("options") or {}
        if not isinstance(check, str | dict) or not isinstance(options, dict):
            raise KeyProblem("check", "a dimension is one check, as in check: {equals: {ignore_case: true}}.")
        check = {check: None} if isinstance(check, str) else check
        for more in (options, {key: value for key, value in written.items() if key not in cls.model_fields}):
            for key in more.keys() & check.keys():
                raise KeyProblem(key, f'"{key}" is given twice. Remove one.')
            check = check | more
        name = Check.expand_shorthand(check)["kind"]
        return {"question": f"Does the output pass its {name} check?", **own, "check": check}

    @model_validator(mode="after")
    def _a_check_alone(self) -> "Dimension":
        if self.check is None:
            return self
        for key in sorted(self.model_fields_set & {"anchors", "python", "paraphrase"}):
            raise KeyProblem(key, f"a dimension that is a check is pass or fail, and takes no {key}. Remove it.")
        for key in sorted(self.check.model_fields_set & {"max_rate", "warn", "name"}):
            raise KeyProblem("check", f"{key} is for an entry of checks, and a dimension has no use for it. Remove it.")
        if self.check.when:
            raise KeyProblem("check", "when belongs to the dimension. Write it beside check, not within it.")
        return self

    @property
    def is_computed(self) -> bool:
        """Whether code scores it, in place of the judge."""
        return self.python is not None or self.check is not None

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

    @model_validator(mode="after")
    def _worst_is_first(self) -> "Dimension":
        first = next(iter(self.anchors), None)
        if self.worst is not None and self.worst not in self.anchors:
            raise KeyProblem("worst", f'"{self.worst}" is not one of the anchors. {suggest(self.worst, self.anchors)}')
        if self.worst not in (None, first):
            raise KeyProblem("worst", f'"{self.worst}" is the worst, but "{first}" comes first. List them worst first.')
        return self

    @property
    def is_known_worst_first(self) -> bool:
        """Whether `worst` or the labels show that a higher score is better, which a computed number is taken to be."""
        return not self.anchors or self.worst is not None or shows_worst_first(self.anchors)

    @property
    def paraphrased(self) -> "Dimension":
        other = self.paraphrase or Paraphrase()
        reworded = {"question": other.question or self.question, "anchors": self.anchors | other.anchors}
        return self.model_copy(update=reworded)

    @model_validator(mode="after")
    def _anchored_or_computed(self) -> "Dimension":
        if not (self.is_computed or self.anchors):
            raise ValueError('"anchors" is missing. Add it, name a check, or compute a number from 0 to 1 with python.')
        if self.python is None and self.options:
            raise KeyProblem("options", "options are for a python function, and there is none. Remove them.")
        return self

    def score(self, label: str) -> float:
        """Return a label's rank, scaled to 0..1. With no anchors, the label is that number, or pass or fail."""
        if self.check:
            return float(label == PASS)
        return list(self.anchors).index(label) / (len(self.anchors) - 1) if self.anchors else float(label)

    def label_for(self, written: str) -> str | None:
        """Return the anchor's label that `written` spells, whatever its case and surrounding space."""
        wanted = written.strip().casefold()
        return next((label for label in self.anchors if label.casefold() == wanted), None)


Delta = Share | Literal["auto"]


class Policy(Section):
    """The `gate` section."""

    baseline: Name | None = None
    """`previous`, a system's name or a `system_id`.

    Default: the last promoted release that shadow has not blocked, else `logged`, else the last promoted attempt.
    """
    floor: Name | None = None
    """A pinned system that every candidate is also compared with, so that small drops cannot add up."""
    judge: Name | None = None
    """The judge to use. Default: the only one that gives labels."""
    second_judge: Name | None = None
    """Makes a panel, in which both judges label everything."""
    delta: Delta = "auto"
    """The overall drop that may be promoted, on the 0..1 scale. A number must be shown, or the verdict is
    inconclusive. `auto` shows 0.075 where the logs allow, and blocks any drop beyond noise."""
    delta_group: Delta = "auto"
    """The same for a group or a subset, where `auto` shows 0.20."""
    p95_latency_ms: Annotated[float, Field(gt=0)] | None = None
    """A budget for the candidate's 95th percentile of latency."""
    cost_per_task_usd: Annotated[float, Field(ge=0)] | None = None
    """A budget for the candidate's mean cost."""
    min_kappa: Share = 0.6
    """How far the raters must agree with each other before a judge can qualify."""
    require_qualified_judge: bool = True
    """With `false`, a judge decides though nobody has checked it, and the verdict says so."""

    def tolerance(self, overall: bool) -> float:
        """Return the drop that a proof must rule out. No evidence rules out every drop, so 0 counts as `auto`."""
        delta = self.delta if overall else self.delta_group
        return (0.075 if overall else 0.2) if delta in ("auto", 0) else float(delta)
