"""`monitor.goodhart` says what the offline scores should predict, and when they are taken to have stopped doing so."""

from typing import Annotated

from pydantic import Field, model_validator

from evalpipe.config.base import KeyProblem, Name, Section, Share, Text


class Goodhart(Section):
    metric: Name = "acceptance_rate"
    """The online metric that the scores should predict. It may be one of your own."""
    served_as: dict[Text, Text] = {}
    """By a release's tag or a system's name, its value in the logs' `system` field, where that is neither."""
    min_releases: Annotated[int, Field(ge=4)] = 6
    """The releases with both changes known that a finding needs."""
    max_releases: int = 26
    """How many of the newest releases count."""
    min_rise: Share = 0.05
    """How much a score must have risen, summed over releases, before it can be called gamed."""
    flat: Annotated[float, Field(gt=0)] = 0.2
    """Online is flat if the metric gains less than this for each 1 that the score gains."""
    borrowed_words: Annotated[int, Field(ge=3)] = 5
    """Warn if a prompt shares so many words in a row with a question or an anchor."""
    max_gap_growth: Share = 0.05
    """Warn if the open items' lead over the sealed ones has grown by this."""
    max_length_growth: Annotated[float, Field(ge=0)] = 0.2
    """Warn if outputs grew by this share in the releases that raised a score."""
    judge_family_days: Annotated[float, Field(gt=0)] = 180
    """Warn if one model family has judged every release for so long."""

    @model_validator(mode="after")
    def _enough_releases(self) -> "Goodhart":
        if self.max_releases < self.min_releases:
            raise KeyProblem("max_releases", f"it is under min_releases ({self.min_releases}). Raise it.")
        return self
