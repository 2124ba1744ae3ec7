"""What monitoring has to say, in one shape."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Alarm:
    """Among a result's `alarms` it sets the exit status; among its `warnings` it does not."""

    kind: str
    message: str
    metric: str | None = None
    group: str | None = None
