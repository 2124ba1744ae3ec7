"""What only live traffic shows: errors, failed tools, empty retrievals, and latency by the size of the payload."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import orjson

from evalpipe.conversations.messages import tool_calls_in
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import traffic_weights
from evalpipe.shadow.result import FailureRate, Latency
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

Outputs = Sequence[Output | None]
"""Aligned with the items."""
_Outcome = Callable[[Item, Output, Output], tuple[bool, bool] | None]
"""Whether the served request and the candidate's succeeded; None where that cannot be said of both."""
_SIZES = {"short": 1 / 3, "medium": 2 / 3, "long": 0.95, "longest": 1.0}


def _answers(_: Item, served: Output, candidate: Output) -> tuple[bool, bool]:
    return served.answered, candidate.answered


def _tools(_: Item, served: Output, candidate: Output) -> tuple[bool, bool] | None:
    if not (served.answered and candidate.answered and (served.tool_calls or candidate.tool_calls)):
        return None
    before, after = (
        not any(call.get("error") for call in tool_calls_in(output.tool_calls)) for output in (served, candidate)
    )
    return before, after


def _retrieval(item: Item, served: Output, candidate: Output) -> tuple[bool, bool] | None:
    """A candidate that returns no context was given the served one, and has retrieved nothing of its own."""
    before = item.context if served.context is None else served.context
    return None if before is None or candidate.context is None else (bool(before), bool(candidate.context))


_KINDS: dict[str, tuple[str, _Outcome]] = {
    "error": ("success rate", _answers),
    "tool": ("tool success", _tools),
    "retrieval": ("retrieval hit rate", _retrieval),
}


def successes(items: Sequence[Item], served: Outputs, candidate: Outputs) -> dict[str, Pairs]:
    """By dimension, 1 for a success and 0 for a failure. No name can be a rubric's, as each has a space."""
    by_dimension = {}
    for dimension, outcome in _KINDS.values():
        both = [
            outcome(item, before, after) if before and after else None
            for item, before, after in zip(items, served, candidate, strict=True)
        ]
        before, after = ([None if pair is None else float(pair[side]) for pair in both] for side in (0, 1))
        by_dimension[dimension] = Pairs.of(before, after, [pair is not None for pair in both])
    return by_dimension


def with_a_failure(pairs: Mapping[str, Pairs]) -> dict[str, Pairs]:
    """The dimensions that have anything to test. They get no proof.

    The condition treats both sides alike, so it biases no test.
    """
    return {
        name: replace(both, needs_proof=False)
        for name, both in pairs.items()
        if 0 in [*both.baseline.compressed(), *both.candidate.compressed()]
    }


def failure_rates(items: Sequence[Item], pairs: Mapping[str, Pairs]) -> list[FailureRate]:
    weights, rates = np.array(traffic_weights(items)), []
    for kind, (dimension, _) in _KINDS.items():
        known = (both := pairs[dimension]).judged
        before, after = (
            float(np.average(1 - side.compressed(), weights=weights[known])) if known.any() else None
            for side in (both.baseline, both.candidate)
        )
        rates.append(FailureRate(kind, dimension, int(known.sum()), before, after))
    return rates


def latency_by_size(items: Sequence[Item], served: Outputs, candidate: Outputs) -> list[Latency]:
    """The shortest third of traffic, the next, the rest up to 95%, and the longest 5%."""
    weights = np.array(traffic_weights(items))
    sizes = np.array([_length(item.input) + _length(item.context) for item in items])
    tops = np.quantile(sizes, list(_SIZES.values()), weights=weights, method="inverted_cdf")
    sides = [
        np.array([output.latency_ms if output and output.answered else None for output in side], float)
        for side in (served, candidate)
    ]
    bands = []
    for number, name in enumerate(_SIZES):
        if (inside := np.searchsorted(tops, sizes) == number).any():
            figures: list[float | None] = []
            for side in sides:
                known = inside & np.isfinite(side)
                figures += (
                    np.quantile(side[known], [0.5, 0.95], weights=weights[known], method="inverted_cdf").tolist()
                    if known.any()
                    else [None, None]
                )
            bands.append(Latency(name, int(tops[number]), int(inside.sum()), *figures))
    return bands


def _length(value: object) -> int:
    return 0 if value is None else len(value if isinstance(value, str) else orjson.dumps(value).decode())
