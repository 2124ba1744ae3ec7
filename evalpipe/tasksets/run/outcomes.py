"""Stores outcomes by request. They are no part of an item, so a system cannot be shown one.

An outcome stays when its file is deleted, and a later row for the same request replaces it.
"""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from evalpipe.config.predictions import OUTCOME, Predictions
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.privacy.run import erasures
from evalpipe.store.bundled import select
from evalpipe.store.engine import Connection, connect
from evalpipe.store.store import now
from evalpipe.store.views import relation
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.outcomes import Outcome
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.traffic.files import content_digest, matching_files
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.run.outcomes import read_outcomes, refuse_leaks
from evalpipe.wording import counted

_READER_VERSION = 2
"""Raise it when the same files would give other outcomes, so that they are read again."""


@dataclass(frozen=True)
class Outcomes:
    by_item: dict[str, Outcome]
    known_until: datetime | None


def unread(workspace: Workspace) -> bool:
    source = _source_digest(workspace)
    return source is not None and source != _readings(workspace)["source_digest"].last()


def superseded(workspace: Workspace) -> bool:
    """Tell whether the store has read these same files before, and has read other ones since."""
    return unread(workspace) and _source_digest(workspace) in _readings(workspace)["source_digest"]


def state(workspace: Workspace) -> list[object] | None:
    """Return everything that an item's outcome and its cost depend on, for a digest."""
    settings, store = workspace.config.predictions, workspace.store
    if settings is None:
        return None
    files = [*store.names("outcomes", _definition(workspace)), *store.names("traffic")]
    return [settings.model_dump(), [file.relative_to(store.root).as_posix() for file in files]]


def run(workspace: Workspace) -> None:
    settings = workspace.config.predictions
    if settings is None or not unread(workspace):
        return
    store, source, read_at = workspace.store, _source_digest(workspace), now()
    rows, absent = read_outcomes(workspace, settings)
    with connect() as connection:
        connection.register("arrived", rows)
        changed = f"select request_id, positive, outcome_at from arrived except {_reported(workspace)}"
        fresh = connection.sql(erasures.not_forgotten(workspace, connection, changed)).pl()
    store.append("outcomes", fresh.with_columns(read_at=pl.lit(read_at)), _definition(workspace))
    # Written last, so that a reading that was cut short is made again.
    reading = {"source_digest": source, "positive_if_absent": absent, "read_at": read_at}
    store.append("outcome_files", [reading], _definition(workspace))


def validate(workspace: Workspace, task_set: TaskSet | None = None) -> None:
    """Raise if a system would be shown the outcome."""
    if settings := workspace.config.predictions:
        refuse_leaks(
            workspace, settings, {name for item in task_set.items for name in item.attributes} if task_set else ()
        )


def of_items(task_set: TaskSet, settings: Predictions) -> Outcomes:
    items = [item for item in task_set.items if item.subset != "adversarial"]
    with connect() as connection:
        known_until = _define_outcomes(connection, task_set.workspace, settings)
        among = "select request_id, outcome from request_outcomes where request_id in (select unnest(?))"
        by_request = dict(connection.execute(among, [[item.request_id for item in items]]).fetchall())
    return Outcomes({item.item_id: by_request.get(item.request_id, "unknown") for item in items}, known_until)


def stratify(connection: Connection, workspace: Workspace) -> list[str]:
    """Add the outcome to the view `traffic` as an attribute, leave out what is pending, and return notes on that.

    Once mature, a pending stratum's few positives would outweigh all the oversampled ones.
    """
    settings = workspace.config.predictions
    if settings is None or OUTCOME not in workspace.config.task_set.strata:
        return []
    connection.execute(
        f"create temp table mature as {attached(connection, workspace, settings)} where outcome != 'pending'"
    )
    [(mature, every)] = connection.execute("select (select count(*) from mature), count(*) from traffic").fetchall()
    if not mature:
        raise EvalpipeError(
            f"Every outcome is still pending, so the set cannot be stratified by it. Wait, or take {OUTCOME} out of "
            "task_set.strata. If they are not, see logs.join and predictions.outcome_at."
        )
    connection.execute("create or replace temp view traffic as from mature")
    left_out = f"Left out until a later rotation: {counted(every - mature, 'request')} whose outcome is pending."
    return [left_out] if every > mature else []


def attached(connection: Connection, workspace: Workspace, settings: Predictions) -> str:
    """Return SQL for `traffic` with the outcome as an attribute. A `where` may follow it."""
    _define_outcomes(connection, workspace, settings)
    return f"""
        select traffic.* replace (json_merge_patch(attributes, json_object('{OUTCOME}', outcome)) as attributes)
        from traffic inner join request_outcomes using (request_id)
    """


def _define_outcomes(connection: Connection, workspace: Workspace, settings: Predictions) -> datetime | None:
    """Make the table `request_outcomes`, and return the moment up to which outcomes are known."""
    # Under every mapping, since the items may have been frozen under an earlier one.
    times = f"""
        select request_id, min("timestamp") as requested_at
        from ({relation("traffic", workspace.store.files("traffic"))}) group by request_id
    """
    connection.execute(f"create temp view request_times as {times}")
    connection.execute(f"create temp view reported as {_reported(workspace)}")
    connection.execute("set variable wait_s = ?", [settings.wait_days * 86400])
    connection.execute("set variable positive_if_absent = ?", [_readings(workspace)["positive_if_absent"].last()])
    connection.execute(f"create temp table request_outcomes as {select('request_outcomes')}")
    [(timed, matched, reported, known_until)] = connection.execute("""
        select count(requested_at), count(*) filter (is_reported), (select count(*) from reported), max(known_until)
        from request_outcomes
    """).fetchall()
    if settings.wait_days and not timed:
        raise EvalpipeError(
            "No request has a timestamp, so none can be told to be old enough for its outcome. Set "
            "logs.fields.timestamp and run `evalpipe ingest`; or if all are in, set predictions.wait_days to 0."
        )
    if reported and not matched:
        raise EvalpipeError(
            f"None of the {counted(reported, 'id')} in logs.join is a logged request's. See that logs.fields.id and "
            "logs.join.fields.id name the same thing."
        )
    seen = {outcome for (outcome,) in connection.execute("select distinct outcome from request_outcomes").fetchall()}
    if "unknown" in seen and "negative" not in seen:
        raise EvalpipeError(
            "No request has a negative outcome, and predictions.outcome is unknown for those with no row in logs.join. "
            f"If no row means a negative, write coalesce({settings.outcome}, false). If not, add their rows."
        )
    return known_until  # type: ignore[no-any-return]


def _reported(workspace: Workspace) -> str:
    rows = relation("outcomes", workspace.store.files("outcomes", _definition(workspace)))
    last = "qualify row_number() over (partition by request_id order by read_at desc) = 1"
    return f"select request_id, positive, outcome_at from ({rows}) {last}"


def _readings(workspace: Workspace) -> pl.DataFrame:
    return workspace.store.read("outcome_files", _definition(workspace))


def _definition(workspace: Workspace) -> str:
    """Return a digest of how outcomes are defined. Those read under another definition are kept apart."""
    settings, join = workspace.config.predictions, LogMapping.of(workspace).logs.join
    return digest(settings and [settings.outcome, settings.outcome_at], join and join.fields)


def _source_digest(workspace: Workspace) -> str | None:
    """Return a digest of the outcome files, or None if there are none, as on a runner that has only the store."""
    join = LogMapping.of(workspace).logs.join if workspace.config.predictions else None
    files = [file for file in matching_files(workspace, join.path) if file.stat().st_size] if join else []
    return digest([content_digest(workspace, file) for file in files], _READER_VERSION) if files else None
