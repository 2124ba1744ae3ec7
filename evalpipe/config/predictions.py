"""The `predictions` section: the truth that a class or a probability is held to, and what a wrong one costs."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from evalpipe.config.base import KeyProblem, Section, Share, Text
from evalpipe.config.checks import Check

OUTCOME = "outcome"
"""In `task_set.strata`, what stands for the outcome. It is no attribute, so no system sees it."""
PREDICTION = "prediction"
"""The check that an output is a class or a probability."""


class Costs(Section):
    miss: Annotated[float, Field(gt=0)]
    false_alarm: Annotated[float, Field(gt=0)]


class Classes(Section):
    positive: Text
    negative: Text

    @model_validator(mode="after")
    def _two(self) -> "Classes":
        if self.positive.strip().casefold() == self.negative.strip().casefold():
            raise KeyProblem("negative", "both classes have the same name. Give each the word that a system returns.")
        return self


class Predictions(Section):
    outcome: Text
    outcome_at: Text | None = None
    wait_days: Annotated[float, Field(ge=0)]
    costs: Costs
    classes: Classes = Classes(positive="true", negative="false")
    field: Text | None = None
    threshold: Share | None = None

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
