"""How far recent traffic is from a set's. An alarm takes a difference that is both beyond noise and large."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from evalpipe.config.drift import Drift
from evalpipe.errors import either
from evalpipe.monitoring.alarms import Alarm
from evalpipe.monitoring.drift.coverage import Coverage
from evalpipe.monitoring.shift import Asked, Shift, shift
from evalpipe.stats import mix
from evalpipe.stats.mix import Mix

# Five per cent in all, for what no item stands for, the mix, the content overall, and the content of any stratum.
_LEVEL = 0.05 / 4
_MOST_NAMED = 3
_MOST_LISTED = 20


@dataclass(frozen=True, slots=True)
class StratumDrift:
    stratum: str
    represented: bool
    then: float | None
    now: float
    """Shares of requests: in the set's window, over the part of the week that recent traffic covers, and in that."""
    moved: bool = False
    """Whether its share has changed beyond noise."""
    content: Shift | None = None
    shifted: bool = False
    """Whether its inputs have changed beyond noise."""


@dataclass(frozen=True, slots=True)
class Drifted:
    unrepresented: float
    mix: float
    """The share of requests that has gone to or from the strata that moved."""
    content: Shift | None
    shifted: bool
    strata: list[StratumDrift]
    alarms: list[Alarm]


def drifted(
    coverage: Coverage, mixes: tuple[Mix, Mix], inputs: tuple[Sequence[Asked], Sequence[Asked]], settings: Drift
) -> Drifted:
    then, now = mixes
    # The last part has its own alarm, and what it gains the others lose.
    own = [Mix(one.requests[:-1], one.squares[:-1], one.products[:-1]) for one in mixes]
    comparable = all(one.requests.any() for one in own)
    moved = mix.moved(own[0], own[1], _LEVEL) if comparable else np.zeros(len(coverage.strata), np.bool_)
    changes = (own[1].shares - own[0].shares)[moved] if comparable else np.zeros(0)
    distance = float(max(changes.clip(min=0).sum(), -changes.clip(max=0).sum())) + 0.0

    overall = shift(*inputs)
    within = [shift(*([one for one in side if one.stratum == name] for side in inputs)) for name in coverage.strata]
    level = _LEVEL / max(1, sum(one is not None for one in within))
    strata = [
        StratumDrift(name, True, float(before), float(after), bool(has_moved), found, _is_beyond(found, level))
        for name, before, after, has_moved, found in zip(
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


def _is_beyond(found: Shift | None, level: float) -> bool:
    return found is not None and found.exceeds(0, level)


def _unrepresented(
    coverage: Coverage, mixes: tuple[Mix, Mix], strata: Sequence[StratumDrift], settings: Drift
) -> Iterator[Alarm]:
    share = mixes[1].shares[-1]
    if share - coverage.expected > max(settings.max_unrepresented, -ndtri(_LEVEL) * mix.errors(*mixes)[-1]):
        largest = [one for one in strata if not one.represented][:_MOST_NAMED]
        named = [f"{one.stratum} ({one.now:.1%})" for one in largest]
        more = len(coverage.unrepresented) - len(named)
        listed = either([*named, *([f"{more:,} more"] if more else [])], "and")
        message = f"No item stands for {share:.1%} of recent requests: {listed}."
        yield Alarm("unrepresented", message, group=largest[0].stratum)


def _mix(distance: float, strata: Sequence[StratumDrift], settings: Drift) -> Iterator[Alarm]:
    if distance > settings.max_mix:
        most = sorted((one for one in strata if one.moved), key=lambda one: -abs(one.now - (one.then or 0)))
        named = (f"{one.stratum} from {one.then:.0%} to {one.now:.0%}" for one in most[:_MOST_NAMED])
        message = f"{distance:.0%} of requests have moved between strata: {either(named, 'and')}."
        yield Alarm("mix_drift", message, group=most[0].stratum)


def _content(overall: Shift | None, strata: Sequence[StratumDrift], settings: Drift) -> Iterator[Alarm]:
    """One alarm, however many strata a change runs through."""
    shifted = [(one.content, one.stratum) for one in strata if one.shifted and one.content]
    large = sorted(
        (one for one in shifted if one[0].share > settings.max_stratum_content), key=lambda one: -one[0].share
    )
    if overall and overall.exceeds(settings.max_content, _LEVEL):
        # Where it runs through every stratum, the largest figure is only the luckiest.
        group = large[0][1] if large and 2 * len(shifted) <= len(strata) else None
        where = f", most in {group}" if group else ""
        message = f"Within strata, the inputs have changed in {_how_many(overall)} of requests{where}.{_words(overall)}"
        yield Alarm("content_drift", message, group=group)
    elif large:
        found, name = large[0]
        message = f"In {name}, the inputs have changed in {_how_many(found)} of requests.{_words(found)}"
        yield Alarm("content_drift", message, group=name)


def _how_many(found: Shift) -> str:
    return f"{found.share:.0%} ({found.interval[0]:.0%} to {found.interval[1]:.0%})"


def _words(found: Shift) -> str:
    named = {"more": found.risen, "less": found.fallen}
    return "".join(f" Words used {how} often: {', '.join(words)}." for how, words in named.items() if words)
