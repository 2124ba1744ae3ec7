"""Tests whether a dimension's offline changes show up online. It is gamed only if they are shown not to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from evalpipe.config.goodhart import Goodhart
from evalpipe.gate.result import Gap
from evalpipe.monitoring.results import Alarm, Tracking
from evalpipe.stats import surrogacy
from evalpipe.stats.segments import Floats
from evalpipe.stats.surrogacy import Measured

# Flatness is looked for in two ways over two spans of releases. The four overlap, and at this level they together flag
# under 5% of dimensions whose slope is just `flat`.
_TAIL = 0.02


@dataclass(frozen=True, slots=True)
class Release:
    tag: str
    offline: Mapping[str, Measured]
    """Each dimension's change from the baseline, paired on one task set and judge."""
    online: Measured | None = None
    """The change in the online metric, with a gain positive. None unless both systems are in the logs."""
    gaps: Mapping[str, Gap] = field(default_factory=dict)
    lengthening: float | None = None
    """The logarithm of its outputs' length over its baseline's, on the open items."""


def tracking(dimension: str, releases: Sequence[Release], settings: Goodhart) -> Tracking:
    known = [release for release in releases if release.online and dimension in release.offline]
    if len(known) < settings.min_releases:
        return Tracking(dimension, "too_few_releases", len(known))
    # A dimension may be honest for half a year, until the team learns how to please it.
    later = known[-max(settings.min_releases, len(known) // 2) :]
    whole, lately = (_over(dimension, span, settings) for span in (known, later))
    return lately if lately.status == "gamed" != whole.status else whole


def gaming_alarm(gamed: Tracking, settings: Goodhart) -> Alarm:
    name = gamed.dimension
    message = (
        f"{name} is being gamed: it rose by {gamed.offline:.2f} over {gamed.releases} releases from {gamed.since} on, "
        f"and {settings.metric} is shown to gain under {settings.flat:g} for each 1 of that. Consider retiring it: "
        f"`evalpipe retire {name} --reason TEXT`."
    )
    return Alarm("gaming", message, name)


def rise(dimension: str, releases: Sequence[Release], settings: Goodhart) -> float | None:
    """Return the dimension's summed offline change, if that is a rise beyond noise and large enough to matter."""
    summed = surrogacy.total(*_columns([release.offline[dimension] for release in releases]))
    return summed.value if summed.value >= settings.min_rise and summed.interval[0] > 0 else None


def _over(dimension: str, releases: Sequence[Release], settings: Goodhart) -> Tracking:
    offline, offline_errors = _columns([release.offline[dimension] for release in releases])
    online, online_errors = _columns([release.online for release in releases if release.online])
    names = sorted({name for release in releases for name in release.offline} - {dimension})
    others = np.array(
        [[release.offline[name].value if name in release.offline else 0 for name in names] for release in releases]
    )
    slope = surrogacy.slope(offline, offline_errors, others.astype(np.float64), online, online_errors)

    # Sums need no model, and see a team that games every dimension at once. The slope sees one gamed dimension among
    # honest ones, and clears an honest one whose gains were cancelled by another's losses.
    flat = settings.flat
    beyond = surrogacy.scattered_total(online - flat * offline, np.hypot(online_errors, flat * offline_errors))
    predicts = slope is not None and slope.interval[0] > 0
    is_flat = beyond.value + beyond.margin(_TAIL) < 0 and not (predicts and slope and slope.value >= flat)
    is_flat = is_flat or (slope is not None and slope.value + slope.margin(_TAIL) < flat)
    gamed = is_flat and rise(dimension, releases, settings) is not None

    summed = surrogacy.total(offline, offline_errors), surrogacy.scattered_total(online, online_errors)
    correlation, correlation_interval = surrogacy.correlation(offline, online) or (None, None)
    return Tracking(
        dimension,
        "gamed" if gamed else "predicts" if predicts else "undecided",
        len(releases),
        since=releases[0].tag,
        offline=summed[0].value,
        offline_interval=summed[0].interval,
        online=summed[1].value,
        online_interval=summed[1].interval,
        slope=slope.value if slope else None,
        slope_interval=slope.interval if slope else None,
        correlation=correlation,
        correlation_interval=correlation_interval,
    )


def _columns(changes: Sequence[Measured]) -> tuple[Floats, Floats]:
    return np.array([change.value for change in changes]), np.array([change.error for change in changes])
