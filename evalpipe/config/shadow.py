"""The `shadow` section says how much of the live traffic a candidate is tried on, and what that may cost."""

from typing import Annotated, Any

from pydantic import Field

from evalpipe.config.base import KeyProblem, Section, Texts


class Shadow(Section):
    size: Annotated[int, Field(ge=30)] = 300
    """The items of a look's core, which are checked and judged in any case. Most are those of the look before."""
    min_per_group: Annotated[int, Field(ge=10)] = 30
    """Items for each group, as far as they fit. A new group gets them beyond `size`."""
    max_requests: Annotated[int, Field(ge=30)] = 10_000
    """The requests sampled for one candidate over all its looks. It holds where costs are unknown too."""
    max_cost_usd: Annotated[float, Field(ge=0)] = 5.0
    """The most that one run spends, over the calls whose cost is known."""
    mirrored: Texts = ["mirror"]
    """Where mirrors write, besides `logs.path`."""
    sensor: bool = False
    """Whether `evalpipe ui` runs it as logs arrive. A call costs money and runs the candidate's tools."""
    every_minutes: Annotated[float, Field(ge=0)] = 1440
    """How often, at most, the sensor runs it for one candidate."""

    @classmethod
    def expand_shorthand(cls, written: Any) -> Any:
        if isinstance(written, dict) and "growth" in written:
            raise KeyProblem(
                "growth", "there is no schedule of looks any more, and any run can block. Delete `growth`."
            )
        return written
