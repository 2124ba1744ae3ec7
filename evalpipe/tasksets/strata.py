"""Defines strata and their slices, and pools the values that are too small to stand alone."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

OTHER = "other"
UNKNOWN = "unknown"
Values = tuple[str, ...]
Slice = tuple[int, str]
"""An attribute's place in `task_set.strata`, and one of its values."""


@dataclass(frozen=True, slots=True)
class Stratum:
    attributes: tuple[str, ...]
    values: Values
    requests: int
    distinct: int
    """The number of distinct inputs, which is the most items that the stratum can give."""
    members: tuple[Values, ...]
    """The combinations of logged values in the stratum. There are several if values were pooled."""

    @property
    def slices(self) -> list[str]:
        return [f"{name}={value}" for name, value in zip(self.attributes, self.values, strict=True)]

    @property
    def name(self) -> str:
        return ",".join(self.slices) or "all"


def pooled(strata: Sequence[Stratum], small: Collection[Slice]) -> list[Stratum]:
    """Rename each of the `small` values to `other`, and return the merged strata with the largest first."""
    merged: dict[Values, list[Stratum]] = {}
    for stratum in strata:
        values = tuple(OTHER if place in small else place[1] for place in enumerate(stratum.values))
        merged.setdefault(values, []).append(stratum)
    result = [
        Stratum(
            parts[0].attributes,
            values,
            sum(part.requests for part in parts),
            sum(part.distinct for part in parts),
            tuple(member for part in parts for member in part.members),
        )
        for values, parts in merged.items()
    ]
    return sorted(result, key=lambda stratum: (-stratum.requests, stratum.values))


def smallest_first(strata: Sequence[Stratum], protected: Collection[str]) -> list[Slice]:
    """Return the order in which values are pooled. Those in a `protected` group go last."""
    requests: Counter[Slice] = Counter()
    wanted: set[Slice] = set()
    for stratum in strata:
        for place, name in zip(enumerate(stratum.values), stratum.slices, strict=True):
            requests[place] += stratum.requests
            if any(name in group.split(",") or name == group for group in protected):
                wanted.add(place)
    return sorted(requests, key=lambda place: (place in wanted, requests[place], place))


def factor(stratum: Stratum, oversample: Mapping[str, float]) -> float:
    """Return how many times the stratum is oversampled, by its own name or through its slices."""
    product = 1.0
    for group, times in oversample.items():
        if is_in(stratum, group):
            product *= times
    return product


def is_in(stratum: Stratum, group: str) -> bool:
    return is_among(group, stratum.slices)


def is_among(group: str, slices: Collection[str]) -> bool:
    """Tell whether the stratum with these slices lies in the group."""
    return group in slices or set(group.split(",")) <= set(slices)
