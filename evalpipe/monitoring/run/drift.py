"""Recent traffic against the traffic that the newest task set was drawn from. Nothing sealed is read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

from evalpipe.config.predictions import OUTCOME
from evalpipe.errors import EvalpipeError, either
from evalpipe.judging.judge import resolve_judge
from evalpipe.judging.run import scores
from evalpipe.monitoring.alarms import Alarm
from evalpipe.monitoring.drift.coverage import Coverage, coverage_of
from evalpipe.monitoring.drift.periods import Periods, Sampled, recent_span
from evalpipe.monitoring.drift.reweighting import reweighted
from evalpipe.monitoring.drift.rule import drifted
from evalpipe.monitoring.shift import Asked
from evalpipe.progress import track
from evalpipe.store.engine import connect
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import baseline_of
from evalpipe.tasksets.contamination import last_asked
from evalpipe.tasksets.outcomes import without_outcome
from evalpipe.tasksets.population import attribute_value, length_band
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.sampled_inputs import gist, texts_at
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.run import ingest
from evalpipe.wording import counted

TABLE = "drift"
_MEMORY = "768MB"
_FEWEST_REQUESTS = 50


class _Unknown(Exception):
    """Why there is nothing to compare."""


def run(workspace: Workspace) -> tuple[dict[str, Any], list[Alarm]]:
    """The `drift` of `monitor --json`, and its alarms."""
    try:
        with track("Comparing the task set with recent traffic"):
            return _measured(workspace)
    except _Unknown as why:
        return {"status": "unknown", "notes": [str(why)]}, []


def save(workspace: Workspace, monitored_at: datetime, result: Mapping[str, Any]) -> None:
    rows = [
        one
        | {f"content_{name}": value for name, value in (one["content"] or {}).items()}
        | {"monitored_at": monitored_at, "set_version": result["task_set"], "recent_until": result["recent"][1]}
        | {"share_then": one["then"], "share_now": one["now"]}
        for one in result.get("strata", ())
    ]
    workspace.store.append(TABLE, rows)


def _measured(workspace: Workspace) -> tuple[dict[str, Any], list[Alarm]]:
    if not task_sets.versions(workspace):
        raise _Unknown("There is no task set yet. `evalpipe freeze` draws one.")
    task_set, settings = task_sets.load(workspace), workspace.config.monitor.drift
    version, until = task_set.version, task_set.about.newest_request_at
    if until is None:
        raise _Unknown(
            f"The requests that {version} was drawn from have no time. Set logs.fields.timestamp, and rotate."
        )
    window = until - timedelta(days=min(task_set.about.settings.window_days, 36500)), until
    with connect() as connection:
        connection.execute(f"set memory_limit = '{_MEMORY}'")
        connection.execute(f"create temp view traffic as {ingest.traffic_relation(workspace)}")
        if (recent := recent_span(connection, until, settings.days)) is None:
            raise _Unknown(f"No request is newer than the traffic that {version} was drawn from.")
        values = _values(task_set)
        periods = Periods(connection, list(values.values()), window, recent)
        members = periods.members()
        if not any(member.then for member in members):
            raise _Unknown(f"The requests that {version} was drawn from are no longer in `traffic`. Rotate the set.")
        if (count := sum(member.now for member in members)) < _FEWEST_REQUESTS:
            raise _Unknown(f"It takes {_FEWEST_REQUESTS} recent requests that are newer than {version}, not {count}.")
        slices = {name for own in task_set.slices.values() for name in own}
        coverage = coverage_of(list(values), _by_stratum(task_set, "open_items"), slices, members)
        periods.divide(coverage.parts)
        mixes = periods.mixes(len(coverage.strata) + 1)
        sampled = periods.sample(mixes, settings.sample)

    inputs, notes = _inputs(task_set, coverage, sampled)
    found = drifted(coverage, mixes, inputs, settings)
    if found.content is None:
        notes.append("Too few inputs could be read to compare their words.")
    today = _scores_today(task_set, {one.stratum: one.now for one in found.strata if one.represented})
    if today is None and workspace.config.rubric:
        notes.append(f"No score is reweighted, as the baseline has none on {version}. `evalpipe score` gives it some.")
    result = {
        "status": "drifted" if found.alarms else "steady",
        "task_set": version,
        "drawn_until": until,
        "recent": recent,
        "requests": int(mixes[1].requests.sum()),
        **{name: value for name, value in asdict(found).items() if name != "alarms"},
        "scores": today,
        "rotate": bool(found.alarms),
        "notes": [*notes, *([_advice(task_set)] if found.alarms else [])],
    }
    return result, found.alarms


def _values(task_set: TaskSet) -> dict[str, str]:
    """By what the set was stratified on, SQL for a request's value. A recent request's outcome is still pending."""
    workspace, names = task_set.workspace, task_set.about.settings.strata
    attributes = list(LogMapping.of(workspace).attributes)
    names = [name for name in names if not (name == OUTCOME and workspace.config.predictions)]
    cuts = task_set.about.length_cuts
    known = {"failed": "failed::varchar", **({"input_length": length_band(cuts)} if cuts else {})}
    known |= {name: attribute_value(name) for name in attributes}
    if gone := [name for name in names if name not in known]:
        raise _Unknown(
            f"{task_set.version} is stratified by {either(gone, 'and')}, which is no longer read. Rotate it."
        )
    return {name: known[name] for name in names}


def _name(task_set: TaskSet, stratum: str) -> str:
    return without_outcome(task_set.slices[stratum]) if task_set.workspace.config.predictions else stratum


def _by_stratum(task_set: TaskSet, column: str) -> Counter[str]:
    totals = Counter[str]()
    for row in task_set.strata:
        totals[_name(task_set, row.stratum)] += getattr(row, column)
    return totals


def _inputs(
    task_set: TaskSet, coverage: Coverage, sampled: Sequence[Sampled]
) -> tuple[tuple[list[Asked], list[Asked]], list[str]]:
    texts = texts_at(task_set.workspace, {one.request_id: one.location for one in sampled})
    sides: tuple[list[Asked], list[Asked]] = [], []
    for one in (one for one in sampled if one.request_id in texts):
        sides[one.is_recent].append(Asked(texts[one.request_id], one.session, coverage.strata[one.part], one.weight))
    notes, wanted = [], Counter(one.is_recent for one in sampled)
    if len(sides[True]) < wanted[True]:
        notes.append(
            f"The logs of {counted(wanted[True] - len(sides[True]), 'sampled recent request')} have gone or moved."
        )
    if 2 * len(sides[False]) >= wanted[False]:
        return sides, notes
    items = [
        Asked(gist(last_asked(item.input)), item.session_digest, _name(task_set, item.stratum), item.weight)
        for item in task_set.items
        if item.weight
    ]
    notes.append(f"Most logs that {task_set.version} was drawn from have gone, so its open items' words stand in.")
    return (items, sides[True]), notes


def _scores_today(task_set: TaskSet, shares: Mapping[str, float]) -> dict[str, Any] | None:
    """The default baseline's stored scores, under the set's weights and under today's. None if it has no scores."""
    try:
        trial, judge = baseline_of(task_set, None), resolve_judge(task_set.workspace, None)
    except EvalpipeError:
        # Monitoring may run where no system or judge can be resolved.
        return None
    stored = scores.batch_of(trial, judge, outputs.load(trial)).scores() if judge else {}
    if not any(own.judged.any() for own in stored.values()):
        return None
    cells = reweighted(task_set.items, stored, _by_stratum(task_set, "weight"), shares)
    return {"system": trial.system.name, "system_id": trial.system.system_id, "cells": list(map(asdict, cells))}


def _advice(task_set: TaskSet) -> str:
    settings = task_set.workspace.config.task_set
    return (
        f"Rotate early: `evalpipe rotate` redraws {settings.rotate_fraction:.0%} of {task_set.version} from the last "
        f"{settings.window_days:g} days. To follow traffic faster, change task_set.rotate_fraction and window_days."
    )
