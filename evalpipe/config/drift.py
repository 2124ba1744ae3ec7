"""`monitor.drift` says how far traffic may move away from the task set before it is worth an alarm."""

from typing import Annotated

from pydantic import Field

from evalpipe.config.base import Section, Share


class Drift(Section):
    days: Annotated[float, Field(gt=0, le=36500)] = 7
    """Recent traffic is that of so many days before the newest request."""
    max_unrepresented: Share = 0.01
    """The share of recent requests that may lie in strata with no open item."""
    max_mix: Share = 0.1
    """The share of requests that may move between strata."""
    max_content: Share = 0.05
    """The share of requests whose inputs may have changed, overall."""
    max_stratum_content: Share = 0.2
    """The share of one stratum's requests whose inputs may have changed."""
    sample: Annotated[int, Field(ge=200, le=100_000)] = 2000
    """Inputs that are read from each period. Small strata add up to as many again."""
