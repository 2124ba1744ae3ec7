"""Loads the releases that were promoted or served, with what each changed offline and online."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import polars as pl

from evalpipe.config.project import LOGGED
from evalpipe.gate.result import Gap
from evalpipe.monitoring.goodhart.release import Release
from evalpipe.monitoring.online.metrics import metrics_of
from evalpipe.monitoring.online.periods import DAY_S, UNNAMED, Calendar, Pair
from evalpipe.monitoring.run import online
from evalpipe.monitoring.run.online_traffic import timed_traffic
from evalpipe.stats.surrogacy import Measured
from evalpipe.store.store import records
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import RELEASES
from evalpipe.tasksets.run import task_sets

Row = Mapping[str, Any]
_ERRORS_IN_AN_INTERVAL = 2 * 1.96
_FEWEST_OUTPUTS = 10
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Shipped:
    row: Row
    """Its tag's last row in `decisions`."""
    release: Release
    served_as: str | None
    in_logs: bool
    """Whether the logs name both it and what it is set against."""
    since_s: float
    """When it began to serve, in epoch seconds; if the logs do not say, no later than they end."""


@dataclass(frozen=True)
class _Succession:
    row: Row
    former: Row | None
    """The last release that had the same baseline. With `gate.baseline` fixed, a change includes all before it."""

    @property
    def system_ids(self) -> tuple[str, str]:
        """The ids of the system before the release and of the system after it."""
        return self.former["candidate_id"] if self.former else self.row["baseline_id"], self.row["candidate_id"]


def load(workspace: Workspace) -> tuple[list[Shipped], float]:
    """Return the releases, oldest first, and the newest request's time. Only the last `max_releases` are measured."""
    decided = records("decisions", workspace.store.read("decisions", RELEASES))
    # A tag keeps its place when it is decided again.
    rows = list({row["tag"]: row for row in decided}.values())
    if not rows:
        return [], 0
    settings = workspace.config.monitor.goodhart
    with timed_traffic(workspace) as (connection, calendar):
        served = _served_as(rows, calendar, settings.served_as)
        served = _logged_as(workspace, rows, calendar) | served
        successions = _successions(rows, served)
        measured = {step.system_ids for step in successions[-settings.max_releases :]}
        named = [
            system_ids
            for system_ids in measured
            if len({served.get(system_id) for system_id in system_ids} - {None}) == 2
        ]
        pairs = {(before, after): Pair(served[before], served[after]) for before, after in named}
        changes = online.overall_changes(connection, workspace, calendar, list(pairs.values()), settings.metric)
    [better] = (metric.better for metric in metrics_of(workspace.config.monitor) if metric.name == settings.metric)
    gains = {
        pair: Measured(change if better == "higher" else -change, error) for pair, (change, error) in changes.items()
    }
    shipped = []
    for step in successions:
        row, pair, name = step.row, pairs.get(step.system_ids), served.get(step.system_ids[1])
        gain = gains.get(pair) if pair else None
        lengthening = _lengthening(workspace, *step.system_ids) if step.system_ids in measured else None
        release = Release(row["tag"], _offline(row, step.former), gain, _gaps(row), lengthening)
        since_s = calendar.start(name) * DAY_S if name else min(row["decided_at"].timestamp(), calendar.newest)
        shipped.append(Shipped(row, release, name, pair is not None, since_s))
    return shipped, calendar.newest


def _successions(rows: Sequence[Row], served: Mapping[str, str]) -> list[_Succession]:
    """A system that was released under two tags counts once, and one that was served counts whatever its verdict."""
    shipped = {row["candidate_id"]: row for row in rows if row["verdict"] == "promote" or row["candidate_id"] in served}
    last: dict[str, Row] = {}
    successions = []
    for row in shipped.values():
        successions.append(_Succession(row, last.get(row["baseline_id"])))
        last[row["baseline_id"]] = row
    return successions


def _served_as(rows: Sequence[Row], calendar: Calendar, given: Mapping[str, str]) -> dict[str, str]:
    """Map each system_id to its value in the logs. A name that several systems have had stands for none of them."""
    owners: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        for role in ("candidate", "baseline"):
            owners[row[role]].add(row[f"{role}_id"])
    labels = [(row["tag"], row["candidate_id"]) for row in rows]
    labels += [(system_id, system_id) for system_ids in owners.values() for system_id in sorted(system_ids)]
    labels += [(name, min(system_ids)) for name, system_ids in owners.items() if len(system_ids) == 1]
    values: dict[str, str] = {}
    for label, system_id in sorted(labels, key=lambda entry: entry[0] not in given):
        if (value := given.get(label, label)) in calendar.by_system and value not in values.values():
            values.setdefault(system_id, value)
    return values


def _logged_as(workspace: Workspace, rows: Sequence[Row], calendar: Calendar) -> dict[str, str]:
    """The baseline `logged` is the system that served the traffic which its sets were drawn from, if one did."""
    against, requests = [row for row in rows if row["baseline"] == LOGGED], Counter[str]()
    for about in (task_sets.load(workspace, version).about for version in {row["set_version"] for row in against}):
        until = about.newest_request_at.timestamp() if about.newest_request_at else -math.inf
        for day in calendar.days:
            if until - about.settings.window_days * DAY_S < day.first <= until:
                requests[day.system] += day.requests
    name, count = max(requests.items(), key=lambda entry: entry[1], default=(UNNAMED, 0))
    return {against[0]["baseline_id"]: name} if name != UNNAMED and count >= _NEARLY_ALL * requests.total() else {}


def _offline(row: Row, former: Row | None) -> dict[str, Measured]:
    changes = {
        cell["dimension"]: Measured(
            cell["change"], (cell["interval"][1] - cell["interval"][0]) / _ERRORS_IN_AN_INTERVAL
        )
        for cell in row["decision"]["cells"]
        if cell["scope"] == "overall" and cell["interval"]
    }
    if former is None:
        return changes
    if any(row[name] != former[name] for name in ("set_digest", "judge_version")):
        return {}
    return {
        name: Measured(changes[name].value - earlier.value, math.hypot(changes[name].error, earlier.error))
        for name, earlier in _offline(former, None).items()
        if name in changes
    }


def _gaps(row: Row) -> dict[str, Gap]:
    described = (row["decision"]["seal"] or {}).get("gaps", ())
    return {gap["dimension"]: Gap(*(gap[part.name] for part in fields(Gap))) for gap in described}


def _lengthening(workspace: Workspace, before: str, after: str) -> float | None:
    """Return the logarithm of the ratio of output lengths, over the open items that both systems answered."""
    old, new = (
        workspace.store.read("outputs", system_id, where=pl.col("error").is_null() & (pl.col("output") != ""))
        .unique("item_id", keep="first")
        .select("item_id", pl.col("output").str.len_chars().cast(pl.Int64).alias(system_id))
        for system_id in (before, after)
    )
    both = old.join(new, on="item_id")
    return math.log(int(both[after].sum()) / int(both[before].sum())) if len(both) >= _FEWEST_OUTPUTS else None
