"""The model behind a judge's name. One version of a judge stands for one model: the first that a reply names.

A provider may put another model behind the same name. Its replies are missing judgments and never scores, so no
comparison mixes two models, and no qualification is passed on to a model that did not earn it.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ServedModel:
    """What the store knows of the model behind one judge's settings."""

    settings_digest: str
    generation: int = 0
    """How often a changed model has been accepted in its place. It is part of the judge's version."""
    model: str | None = None
    """It is None until a reply has named a model."""
    changed_to: str | None = None
    """The other model, while it is the one that answered last."""

    def renewed(self) -> "ServedModel":
        """Return the next generation, under which everything is judged and qualified afresh.

        Its first reply starts it.
        """
        return ServedModel(self.settings_digest, self.generation + 1)


def on_change(judge: str, model: str | None, changed_to: str) -> str:
    """Return the message that says that a judge's model has changed, and what to do."""
    return (
        f"The model behind the judge {judge} has changed from {model} to {changed_to}, and judgments of two models are "
        f"not compared. Run `evalpipe qualify {judge}`, or give judges.{judge} a new `version`: the next run then "
        "judges both systems afresh. If the provider only fell back to it for a while, run this again."
    )
