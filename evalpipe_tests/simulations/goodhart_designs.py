"""Generated runs of releases. `python -m evalpipe_tests.simulations.goodhart_designs` prints how often each is flagged.

An honest dimension's true change shows online at half its size. A gamed one gains 0.025 a release, and none shows.
"""

from dataclasses import dataclass

import numpy as np

from evalpipe.config.goodhart import Goodhart
from evalpipe.monitoring.goodhart.gaming import Release, tracking
from evalpipe.stats.surrogacy import Measured


@dataclass(frozen=True)
class Design:
    honest_gain: float = 0.0
    honest_spread: float = 0.03
    honest_slope: float = 0.5
    gamed_gain: float = 0.025
    offline_error: float = 0.012
    online_error: float = 0.004
    season: float = 0.0
    """Movement online that the standard errors know nothing of."""
    honest_first: bool = False
    """The gamed dimension is honest for the first half of the releases."""


DESIGNS = {
    "honest level, online flat": Design(honest_spread=0.01),
    "honest up and down": Design(),
    "honest rising too": Design(honest_gain=0.015),
    "gaming starts halfway": Design(honest_spread=0.01, honest_first=True),
    "seasons in the online metric": Design(honest_gain=0.015, season=0.01),
    "honest slope just 0.2": Design(honest_gain=0.025, honest_slope=0.2),
    "little traffic": Design(honest_gain=0.015, online_error=0.03),
}


def releases(design, count, rng):
    for number in range(count):
        honest, gamed = rng.normal(design.honest_gain, design.honest_spread), rng.normal(design.gamed_gain, 0.015)
        shown = honest + gamed * (design.honest_first and number < count // 2)
        online = shown * design.honest_slope + rng.normal(0, np.hypot(design.online_error, design.season))
        offline = {
            name: Measured(rng.normal(change, design.offline_error), design.offline_error)
            for name, change in {"honest": honest, "gamed": gamed, "still": 0}.items()
        }
        yield Release(f"r{number}", offline, Measured(online, design.online_error))


def flagged(design, count, runs):
    """By dimension, the share of runs in which it is flagged as gamed after so many releases."""
    rng, settings = np.random.default_rng(count), Goodhart()
    histories = [list(releases(design, count, rng)) for _ in range(runs)]
    return {
        name: sum(tracking(name, one, settings).status == "gamed" for one in histories) / runs
        for name in ("gamed", "honest", "still")
    }


if __name__ == "__main__":
    for title, one in DESIGNS.items():
        print(f"{title:30}", *(f"{count}: {flagged(one, count, 1000)}" for count in (12, 26)))
