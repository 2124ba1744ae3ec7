"""The `predictions` section names the truth that a class or a probability is held to, and the cost of a mistake."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from evalpipe.config.base import KeyProblem, Section, Share, Text
from evalpipe.config.checks import Check

OUTCOME = "outcome"
"""This name stands for the outcome in `task_set.strata`. It is not an attribute, so no system sees it."""
PREDICTION = "prediction"
"""The check that an output is a class or a probability."""


class Costs(Section):
    miss: Annotated[float, Field(gt=0)]
    """What a positive that was not flagged costs, in any unit."""
    false_alarm: Annotated[float, Field(gt=0)]
    """What a flagged negative costs, in the same unit."""


class Classes(Section):
    positive: Text
    """What a system returns for the positive class."""
    negative: Text
    """What a system returns for the negative class."""

    @model_validator(mode="after")
    def _two(self) -> "Classes":
        if self.positive.strip().casefold() == self.negative.strip().casefold():
            raise KeyProblem("negative", "both classes have the same name. Give each the word that a system returns.")
        return self


class Predictions(Section):
    outcome: Text
    """SQL over the columns of `logs.join`: true for the positive class, false for the other, null if unknown."""
    outcome_at: Text | None = None
    """The joined column that says when an outcome was recorded."""
    wait_days: Annotated[float, Field(ge=0)]
    """How long an outcome may take; 0 if all are in."""
    costs: Costs
    """What each kind of mistake costs. Costs are reported per 1,000 requests."""
    classes: Classes = Classes(positive="true", negative="false")
    """The words for the two classes."""
    field: Text | None = None
    """Where the prediction lies in an output that is JSON, as in `risk.score`."""
    threshold: Share | None = None
    """Flag from this probability in every system. Default: each system's cheapest."""

    @model_validator(mode="after")
    def _a_path(self) -> "Predictions":
        try:
            self.check  # noqa: B018
        except ValueError:
            raise KeyProblem("field", f'"{self.field}" is not a path. Write one like risk.score.') from None
        if "*" in (self.field or ""):
            raise KeyProblem("field", f'"{self.field}" names many values. Name one, as in scores[0].')
        return self

    @property
    def check(self) -> Check:
        written: dict[str, Any] = {PREDICTION: self.classes.model_dump(), "field": self.field, "name": PREDICTION}
        return Check.model_validate(written)
