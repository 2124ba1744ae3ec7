"""An estimate with its 95% interval. Results hold these, so this module imports nothing heavy."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Figure:
    value: float
    interval: tuple[float, float]

    def times(self, factor: float) -> "Figure":
        return Figure(self.value * factor, (self.interval[0] * factor, self.interval[1] * factor))
