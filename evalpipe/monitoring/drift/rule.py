"""Measures how far recent traffic is from a set's. An alarm takes a difference that is beyond noise and large."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from evalpipe.config.drift import Drift
from evalpipe.errors import either
from evalpipe.monitoring.drift.coverage import Coverage
from evalpipe.monitoring.results import Alarm, Shift, StratumDrift
from evalpipe.monitoring.shift import SampledInput, shift
from evalpipe.stats import mix
from evalpipe.stats.mix import Mix

# Five per cent in all, for what no item stands for, the mix, the content overall, and the content of any stratum.
_LEVEL = 0.05 / 4
_MOST_NAMED = 3
_MOST_LISTED = 20


@dataclass(frozen=True, slots=True)
class Drifted:
    unrepresented: float
    mix: float
    content: Shift | None
    shifted: bool
    strata: list[StratumDrift]
    alarms: list[Alarm]


def drifted(
    coverage: Coverage,
    mixes: tuple[Mix, Mix],
    inputs: tuple[Sequence[SampledInput], Sequence[SampledInput]],
    settings: Drift,
) -> Drifted:
    then, now = mixes
    # The last part has its own alarm, and what it gains the others lose.
    represented = [Mix(side.requests[:-1], side.squares[:-1], side.products[:-1]) for side in mixes]
    comparable = all(side.requests.any() for side in represented)
    moved = (
        mix.moved(represented[0], represented[1], _LEVEL) if comparable else np.zeros(len(coverage.strata), np.bool_)
    )
    changes = (represented[1].shares - represented[0].shares)[moved] if comparable else np.zeros(0)
    distance = float(max(changes.clip(min=0).sum(), -changes.clip(max=0).sum())) + 0.0

    overall = shift(*inputs)
    within = [
        shift(*([request for request in side if request.stratum == name] for side in inputs))
        for name in coverage.strata
    ]
    level = _LEVEL / max(1, sum(content is not None for content in within))
    strata = [
        StratumDrift(name, True, float(before), float(after), bool(has_moved), content, _is_beyond(content, level))
        for name, before, after, has_moved, content in zip(
            coverage.strata, then.shares, now.shares, moved, within, strict=False
        )
    ]
    strata += [
        StratumDrift(name, False, None, requests / float(now.requests.sum()))
        for name, requests in coverage.unrepresented.most_common(_MOST_LISTED)
    ]
    alarms = [
        *_unrepresented(coverage, mixes, strata, settings),
        *_mix(distance, strata, settings),
        *_content(overall, strata, settings),
    ]
    return Drifted(float(now.shares[-1]), distance, overall, _is_beyond(overall, _LEVEL), strata, alarms)


def _is_beyond(content: Shift | None, level: float) -> bool:
    return content is not None and content.exceeds(0, level)


def _unrepresented(
    coverage: Coverage, mixes: tuple[Mix, Mix], strata: Sequence[StratumDrift], settings: Drift
) -> Iterator[Alarm]:
    share = mixes[1].shares[-1]
    if share - coverage.expected > max(settings.max_unrepresented, -ndtri(_LEVEL) * mix.errors(*mixes)[-1]):
        largest = [row for row in strata if not row.represented][:_MOST_NAMED]
        named = [f"{row.stratum} ({row.now:.1%})" for row in largest]
        more = len(coverage.unrepresented) - len(named)
        listed = either([*named, *([f"{more:,} more"] if more else [])], "and")
        message = f"No item stands for {share:.1%} of recent requests: {listed}."
        yield Alarm("unrepresented", message, group=largest[0].stratum)


def _mix(distance: float, strata: Sequence[StratumDrift], settings: Drift) -> Iterator[Alarm]:
    if distance > settings.max_mix:
        most = sorted((row for row in strata if row.moved), key=lambda row: -abs(row.now - (row.then or 0)))
        named = (f"{row.stratum} from {row.then:.0%} to {row.now:.0%}" for row in most[:_MOST_NAMED])
        message = f"{distance:.0%} of requests have moved between strata: {either(named, 'and')}."
        yield Alarm("mix_drift", message, group=most[0].stratum)


def _content(overall: Shift | None, strata: Sequence[StratumDrift], settings: Drift) -> Iterator[Alarm]:
    """Raise at most one alarm, however many strata a change runs through."""
    shifted = [(row.content, row.stratum) for row in strata if row.shifted and row.content]
    large = sorted(
        (entry for entry in shifted if entry[0].share > settings.max_stratum_content), key=lambda entry: -entry[0].share
    )
    if overall and overall.exceeds(settings.max_content, _LEVEL):
        # Where it runs through every stratum, the largest figure is only the luckiest.
        group = large[0][1] if large and 2 * len(shifted) <= len(strata) else None
        where = f", most in {group}" if group else ""
        message = f"Within strata, the inputs have changed in {_how_many(overall)} of requests{where}.{_words(overall)}"
        yield Alarm("content_drift", message, group=group)
    elif large:
        content, name = large[0]
        message = f"In {name}, the inputs have changed in {_how_many(content)} of requests.{_words(content)}"
        yield Alarm("content_drift", message, group=name)


def _how_many(content: Shift) -> str:
    return f"{content.share:.0%} ({content.interval[0]:.0%} to {content.interval[1]:.0%})"


def _words(content: Shift) -> str:
    named = {"more": content.risen, "less": content.fallen}
    return "".join(f" Words used {how} often: {', '.join(words)}." for how, words in named.items() if words)
