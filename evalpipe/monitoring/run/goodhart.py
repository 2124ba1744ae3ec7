"""Releases' offline changes against their online ones, from the stored decisions and the logs. Nothing is called."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from itertools import takewhile
from typing import Any

from evalpipe.errors import EvalpipeError
from evalpipe.judging.judge import resolve_judge
from evalpipe.judging.run.model_families import judge_families
from evalpipe.monitoring.alarms import Alarm
from evalpipe.monitoring.goodhart import mechanisms
from evalpipe.monitoring.goodhart.gaming import Tracking, gaming_alarm, tracking
from evalpipe.monitoring.online.periods import DAY_S
from evalpipe.monitoring.run import shipped_releases
from evalpipe.monitoring.run.shipped_releases import Shipped
from evalpipe.store.retirements import retired
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import prompts
from evalpipe.wording import counted

TABLE = "goodhart"
CHANGES = "release_changes"


def run(workspace: Workspace) -> tuple[dict[str, Any], list[Alarm], list[Alarm]]:
    """The `goodhart` of `monitor --json`, its alarms and its warnings."""
    settings, gone, rubric = workspace.config.monitor.goodhart, retired(workspace), workspace.config.rubric
    every, newest_s = shipped_releases.load(workspace) if rubric else ([], 0)
    shipped = every[-settings.max_releases :]
    releases = [one.release for one in shipped]
    prompt = (
        prompts.text_of(workspace, shipped[-1].row["decision"]["candidate"]["tuple"]["prompt"]) if shipped else None
    )
    dimensions = [
        Tracking(name, "retired", 0) if name in gone else tracking(name, releases, settings) for name in rubric
    ]
    flags: list[Alarm] = []
    for one in dimensions if releases else ():
        if (name := one.dimension) not in gone:
            flags += mechanisms.borrowed_wording(name, rubric[name], releases[-1].tag, prompt or "", settings)
            flags += mechanisms.widening_gap(name, releases, settings)
            # Longer outputs that users are shown to prefer are better ones.
            flags += mechanisms.growing_length(name, releases, settings) if one.status != "predicts" else ()
    flags += _long_service(workspace, every, newest_s)
    result = {
        "metric": settings.metric,
        "min_releases": settings.min_releases,
        "dimensions": list(map(asdict, dimensions)),
        "releases": [
            {"tag": one.release.tag, "served_as": one.served_as, "lengthening": one.release.lengthening}
            | {"online": one.release.online and one.release.online.value}
            | {"online_error": one.release.online and one.release.online.error}
            | {"offline": {name: [own.value, own.error] for name, own in one.release.offline.items()}}
            for one in shipped
        ],
        "flags": list(map(asdict, flags)),
        "retired": gone,
        "notes": list(_notes(shipped, settings.metric, prompt)),
    }
    return result, [gaming_alarm(one, settings) for one in dimensions if one.status == "gamed"], flags


def save(workspace: Workspace, monitored_at: datetime, result: Mapping[str, Any]) -> None:
    store, shared = workspace.store, {"monitored_at": monitored_at, "metric": result["metric"]}
    store.append(TABLE, [one | shared for one in result["dimensions"]])
    changes = [
        one | shared | {"dimension": name, "offline": change, "offline_error": error}
        for one in result["releases"]
        for name, (change, error) in one["offline"].items()
    ]
    store.append(CHANGES, changes)


def _notes(shipped: Sequence[Shipped], metric: str, prompt: str | None) -> Iterator[str]:
    if unplaced := [one.release.tag for one in shipped if not one.in_logs]:
        earlier = f" and {counted(len(unplaced) - 1, 'earlier release')}" if unplaced[1:] else ""
        yield (
            f"Left out: {unplaced[-1]}{earlier}. The logs' system field does not name both it and its baseline. If it "
            "has served under another name than its tag, name or system_id, set monitor.goodhart.served_as."
        )
    if unknown := sum(one.in_logs and one.release.online is None for one in shipped):
        yield f"For {counted(unknown, 'release')}, the change in {metric} is pending, or the logs do not give it."
    if shipped and prompt is None:
        yield f"No prompt is stored for {shipped[-1].release.tag}, so none was held against the rubric's wording."


def _long_service(workspace: Workspace, shipped: Sequence[Shipped], newest_s: float) -> Iterator[Alarm]:
    """It counts in the logs' time, from the first release of an unbroken run that one family judged alone."""
    judged = [one for one in reversed(shipped) if one.row["grounds"]["judges"]]
    for family in sorted(_families(judged[0]) & _in_office(workspace)) if judged else ():
        run = list(takewhile(lambda one: family in _families(one), judged))  # noqa: B023
        days = (max(newest_s, run[0].since_s) - run[-1].since_s) / DAY_S
        if days > workspace.config.monitor.goodhart.judge_family_days:
            message = (
                f"The judge family {family} has decided {counted(len(run), 'release')} over {days:.0f} days, time "
                "enough for a system to grow to its tastes. Add a judge of another family, and run "
                "`evalpipe backfill JUDGE` to see whether it would have decided the same."
            )
            yield Alarm("judge_family", message)
            return


def _families(shipped: Shipped) -> set[str]:
    """Those that all of its judges belonged to. A judge that names no model is a family of its own."""
    return set.intersection(*({*(one["families"] or [one["name"]])} for one in shipped.row["grounds"]["judges"]))


def _in_office(workspace: Workspace) -> frozenset[str]:
    with suppress(EvalpipeError):
        if judge := resolve_judge(workspace, None):
            return judge_families(workspace, judge) or frozenset([judge.name])
    return frozenset()
