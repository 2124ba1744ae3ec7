"""How much of the live traffic a candidate is tried on, and what that may cost."""

from typing import Annotated

from pydantic import Field

from evalpipe.config.base import Section, Texts


class Shadow(Section):
    size: Annotated[int, Field(ge=30)] = 300
    """The items of the first look. Each later look has a third of this more."""
    min_per_group: Annotated[int, Field(ge=10)] = 30
    growth: Annotated[float, Field(gt=0)] = 0.5
    """By what share the traffic since the freeze must have grown for another look."""
    max_requests: Annotated[int, Field(ge=30)] = 2000
    """For one candidate over all its looks. It holds where costs are unknown too."""
    max_cost_usd: Annotated[float, Field(ge=0)] = 5.0
    """For one run, over the calls whose cost is known."""
    mirrored: Texts = ["mirror"]
    sensor: bool = True
    every_minutes: Annotated[float, Field(ge=0)] = 60
