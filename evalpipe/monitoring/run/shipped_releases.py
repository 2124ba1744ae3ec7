"""Loads the releases that were promoted or served, with what each changed offline and online."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from evalpipe.config.project import LOGGED
from evalpipe.gate.result import GateResult
from evalpipe.gate.run.stored_decisions import StoredDecision, from_rows
from evalpipe.monitoring.goodhart.gaming import Release
from evalpipe.monitoring.online.periods import DAY_S, UNNAMED, Calendar, Pair
from evalpipe.monitoring.run import online
from evalpipe.monitoring.run.online_traffic import timed_traffic
from evalpipe.stats.surrogacy import Measured
from evalpipe.store.store import scan
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import RELEASES
from evalpipe.tasksets.run import task_sets

_ERRORS_IN_AN_INTERVAL = 2 * 1.96
_FEWEST_OUTPUTS = 10
_NEARLY_ALL = 0.95


@dataclass(frozen=True, kw_only=True)
class Shipped(Release):
    decision: StoredDecision
    """Its tag's last decision."""
    served_as: str | None
    in_logs: bool
    """Whether the logs name both it and what it is set against."""
    since_s: float
    """When it began to serve, in epoch seconds; if the logs do not say, no later than they end."""


@dataclass(frozen=True)
class _Succession:
    decision: StoredDecision
    former: StoredDecision | None
    """The last release that had the same baseline. With `gate.baseline` fixed, a change includes all before it."""

    @property
    def system_ids(self) -> tuple[str, str]:
        """The ids of the system before the release and of the system after it."""
        before = self.former.result.candidate if self.former else self.decision.result.baseline
        return before.system_id, self.decision.result.candidate.system_id


def load(workspace: Workspace) -> tuple[list[Shipped], float]:
    """Return the releases, oldest first, and the newest request's time. Only the last `max_releases` are measured."""
    # A tag keeps its place when it is decided again.
    by_tag = {stored.result.release: stored for stored in from_rows(workspace.store.read("decisions", RELEASES))}
    if not by_tag:
        return [], 0
    settings, results = workspace.config.monitor.goodhart, [stored.result for stored in by_tag.values()]
    with timed_traffic(workspace) as (connection, calendar):
        served = _logged_as(workspace, results, calendar) | _served_as(results, calendar, settings.served_as)
        successions = _successions(by_tag.values(), served)
        measured = {step.system_ids for step in successions[-settings.max_releases :]}
        pairs = {
            (before, after): Pair(served[before], served[after])
            for before, after in measured
            if before in served and after in served and served[before] != served[after]
        }
        gains = online.overall_gains(connection, workspace, calendar, list(pairs.values()), settings.metric)
    shipped = []
    for step in successions:
        decision, pair, name = step.decision, pairs.get(step.system_ids), served.get(step.system_ids[1])
        release = Shipped(
            tag=decision.result.release or "",
            offline=_offline(decision, step.former),
            online=gains.get(pair) if pair else None,
            gaps={gap.dimension: gap for gap in decision.result.seal.gaps} if decision.result.seal else {},
            lengthening=_lengthening(workspace, *step.system_ids) if step.system_ids in measured else None,
            decision=decision,
            served_as=name,
            in_logs=pair is not None,
            since_s=calendar.start(name) * DAY_S if name else min(decision.decided_at.timestamp(), calendar.newest),
        )
        shipped.append(release)
    return shipped, calendar.newest


def _successions(decisions: Iterable[StoredDecision], served: Mapping[str, str]) -> list[_Succession]:
    """A system that was released under two tags counts once, and one that was served counts whatever its verdict."""
    shipped = {
        stored.result.candidate.system_id: stored
        for stored in decisions
        if stored.result.verdict == "promote" or stored.result.candidate.system_id in served
    }
    last: dict[str, StoredDecision] = {}
    successions = []
    for stored in shipped.values():
        successions.append(_Succession(stored, last.get(stored.result.baseline.system_id)))
        last[stored.result.baseline.system_id] = stored
    return successions


def _served_as(results: Sequence[GateResult], calendar: Calendar, given: Mapping[str, str]) -> dict[str, str]:
    """Map each system_id to its value in the logs. A name that several systems have had stands for none of them."""
    owners: dict[str, set[str]] = defaultdict(set)
    for result in results:
        for system in (result.candidate, result.baseline):
            owners[system.name].add(system.system_id)
    labels = [(result.release or "", result.candidate.system_id) for result in results]
    labels += [(system_id, system_id) for system_ids in owners.values() for system_id in sorted(system_ids)]
    labels += [(name, min(system_ids)) for name, system_ids in owners.items() if len(system_ids) == 1]
    values: dict[str, str] = {}
    for label, system_id in sorted(labels, key=lambda entry: entry[0] not in given):
        if (value := given.get(label, label)) in calendar.by_system and value not in values.values():
            values.setdefault(system_id, value)
    return values


def _logged_as(workspace: Workspace, results: Sequence[GateResult], calendar: Calendar) -> dict[str, str]:
    """The baseline `logged` is the system that served the traffic which its sets were drawn from, if one did."""
    against, requests = [result for result in results if result.baseline.name == LOGGED], Counter[str]()
    for about in (task_sets.as_stored(workspace, version).about for version in {result.task_set for result in against}):
        until = about.newest_request_at.timestamp() if about.newest_request_at else -math.inf
        for day in calendar.days:
            if until - about.settings.window_days * DAY_S < day.first <= until:
                requests[day.system] += day.requests
    name, count = max(requests.items(), key=lambda entry: entry[1], default=(UNNAMED, 0))
    served_alone = name != UNNAMED and count >= _NEARLY_ALL * requests.total()
    return {against[0].baseline.system_id: name} if served_alone else {}


def _offline(stored: StoredDecision, former: StoredDecision | None) -> dict[str, Measured]:
    changes = {
        cell.dimension: Measured(cell.change, (cell.interval[1] - cell.interval[0]) / _ERRORS_IN_AN_INTERVAL)
        for cell in stored.result.cells
        if cell.scope == "overall" and cell.interval and cell.change is not None
    }
    if former is None:
        return changes
    judges = {result.judge and result.judge.version for result in (stored.result, former.result)}
    if stored.set_digest != former.set_digest or len(judges) > 1:
        return {}
    return {
        name: Measured(changes[name].value - earlier.value, math.hypot(changes[name].error, earlier.error))
        for name, earlier in _offline(former, None).items()
        if name in changes
    }


def _lengthening(workspace: Workspace, before: str, after: str) -> float | None:
    """Return the logarithm of the ratio of output lengths, over the open items that both systems answered."""
    old, new = (
        workspace.store.read("outputs", system_id, where=pl.col("error").is_null() & (pl.col("output") != ""))
        .unique("item_id", keep="first")
        .select("item_id", pl.col("output").str.len_chars().cast(pl.Int64).alias(system_id))
        for system_id in (before, after)
    )
    # How far a gate went into the reserve depends on its scores, so those outputs are left out.
    store = workspace.store
    reserved, listed = (scan(table, store.files(table)).select("item_id") for table in ("reserve_items", "items"))
    only_in_reserve = reserved.join(listed, on="item_id", how="anti").collect()
    both = old.join(new, on="item_id").join(only_in_reserve, on="item_id", how="anti")
    return math.log(int(both[after].sum()) / int(both[before].sum())) if len(both) >= _FEWEST_OUTPUTS else None
