"""Compares releases' offline changes with their online ones, from stored decisions and logs. It calls nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import takewhile

from evalpipe.errors import EvalpipeError
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.judging.run.model_families import judge_families
from evalpipe.monitoring.goodhart import mechanisms
from evalpipe.monitoring.goodhart.gaming import gaming_alarm, tracking
from evalpipe.monitoring.online.periods import DAY_S
from evalpipe.monitoring.results import Alarm, GoodhartResult, ReleaseChanges, Tracking
from evalpipe.monitoring.run import shipped_releases
from evalpipe.monitoring.run.shipped_releases import Shipped
from evalpipe.results import as_json
from evalpipe.store.retirements import retired
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import prompts
from evalpipe.wording import counted

TABLE = "goodhart"
CHANGES = "release_changes"


def run(workspace: Workspace) -> tuple[GoodhartResult, list[Alarm]]:
    """Return the result, whose `flags` are warnings, and an alarm for each dimension that is being gamed."""
    settings, retirements, rubric = workspace.config.monitor.goodhart, retired(workspace), workspace.config.rubric
    all_shipped, newest_s = shipped_releases.load(workspace) if rubric else ([], 0)
    releases = all_shipped[-settings.max_releases :]
    prompt_digest = releases[-1].decision.result.candidate.tuple["prompt"] if releases else None
    prompt = prompts.text_of(workspace, prompt_digest) if prompt_digest else None
    dimensions = [
        Tracking(name, "retired", 0) if name in retirements else tracking(name, releases, settings) for name in rubric
    ]
    flags: list[Alarm] = []
    for dimension in dimensions if releases else ():
        if (name := dimension.dimension) not in retirements:
            flags += mechanisms.borrowed_wording(name, rubric[name], releases[-1].tag, prompt or "", settings)
            flags += mechanisms.widening_gap(name, releases, settings)
            # Longer outputs that users are shown to prefer are better ones.
            flags += mechanisms.growing_length(name, releases, settings) if dimension.status != "predicts" else ()
    flags += _long_service(workspace, all_shipped, newest_s)
    notes = list(_notes(releases, settings.metric, prompt))
    changes = list(map(_changes, releases))
    result = GoodhartResult(settings.metric, settings.min_releases, dimensions, changes, flags, retirements, notes)
    return result, [gaming_alarm(dimension, settings) for dimension in dimensions if dimension.status == "gamed"]


def save(workspace: Workspace, monitored_at: datetime, result: GoodhartResult) -> None:
    store, shared = workspace.store, {"monitored_at": monitored_at, "metric": result.metric}
    store.append(TABLE, [as_json(dimension) | shared for dimension in result.dimensions])
    changes = [
        as_json(release) | shared | {"dimension": name, "offline": change, "offline_error": error}
        for release in result.releases
        for name, (change, error) in release.offline.items()
    ]
    store.append(CHANGES, changes)


def _changes(release: Shipped) -> ReleaseChanges:
    online = (release.online.value, release.online.error) if release.online else (None, None)
    offline = {name: (change.value, change.error) for name, change in release.offline.items()}
    return ReleaseChanges(release.tag, release.served_as, release.lengthening, online[0], online[1], offline)


def _notes(shipped: Sequence[Shipped], metric: str, prompt: str | None) -> Iterator[str]:
    if unplaced := [entry.tag for entry in shipped if not entry.in_logs]:
        earlier = f" and {counted(len(unplaced) - 1, 'earlier release')}" if unplaced[1:] else ""
        yield (
            f"Left out: {unplaced[-1]}{earlier}. The logs' system field does not name both it and its baseline. If it "
            "has served under another name than its tag, name or system_id, set monitor.goodhart.served_as."
        )
    if unknown := sum(entry.in_logs and entry.online is None for entry in shipped):
        yield f"For {counted(unknown, 'release')}, the change in {metric} is pending, or the logs do not give it."
    if shipped and prompt is None:
        yield f"No prompt is stored for {shipped[-1].tag}, so none was held against the rubric's wording."


def _long_service(workspace: Workspace, shipped: Sequence[Shipped], newest_s: float) -> Iterator[Alarm]:
    """Warn if one model family has judged alone for too long, counted in the logs' time from its first release."""
    judged = [entry for entry in reversed(shipped) if entry.decision.provenance["judges"]]
    for family in sorted(_families(judged[0]) & _current_families(workspace)) if judged else ():
        streak = list(takewhile(lambda entry: family in _families(entry), judged))  # noqa: B023
        days = (max(newest_s, streak[0].since_s) - streak[-1].since_s) / DAY_S
        if days > workspace.config.monitor.goodhart.judge_family_days:
            message = (
                f"The judge family {family} has decided {counted(len(streak), 'release')} over {days:.0f} days, time "
                "enough for a system to grow to its tastes. Add a judge of another family, and run "
                "`evalpipe backfill JUDGE` to see whether it would have decided the same."
            )
            yield Alarm("judge_family", message)
            return


def _families(shipped: Shipped) -> set[str]:
    """Return the model families that all of a release's judges share. A judge with no model is its own family."""
    judges = shipped.decision.provenance["judges"]
    return set.intersection(*({*(judge["families"] or [judge["name"]])} for judge in judges))


def _current_families(workspace: Workspace) -> frozenset[str]:
    with suppress(EvalpipeError):
        if judge := resolve_judge(workspace, None):
            return judge_families(workspace, judge) or frozenset([judge.name])
    return frozenset()
