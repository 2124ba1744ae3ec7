"""The `shadow` section says how much of the live traffic a candidate is tried on, and what that may cost."""

from typing import Annotated

from pydantic import Field

from evalpipe.config.base import Section, Texts


class Shadow(Section):
    size: Annotated[int, Field(ge=30)] = 300
    """The items of the first look. Each later full look has a third of this more."""
    min_per_group: Annotated[int, Field(ge=10)] = 30
    """Items for each group, as far as they fit. A new group gets them beyond `size`."""
    growth: Annotated[float, Field(gt=0)] = 0.5
    """By what share the traffic since the freeze must have grown for another full look."""
    max_requests: Annotated[int, Field(ge=30)] = 3000
    """The requests sampled for one candidate over all its looks. It holds where costs are unknown too."""
    max_cost_usd: Annotated[float, Field(ge=0)] = 5.0
    """The most that one run spends, over the calls whose cost is known."""
    mirrored: Texts = ["mirror"]
    """Where mirrors write, besides `logs.path`."""
    sensor: bool = False
    """Whether `evalpipe ui` runs it as logs arrive. A call costs money and runs the candidate's tools."""
    every_minutes: Annotated[float, Field(ge=0)] = 1440
    """How often, at most, the sensor runs it for one candidate."""
