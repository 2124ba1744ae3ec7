"""Stores the numbers that `monitor` needs of each request. They outlive the logs and the joined files.

Each set of definitions has a folder of its own, so a number is never shown under a definition that did not give it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from evalpipe.identity import digest
from evalpipe.privacy.run import erasures
from evalpipe.progress import track
from evalpipe.store.bundled import select
from evalpipe.store.engine import Connection, connect, literal
from evalpipe.store.store import now, records
from evalpipe.store.views import relation
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.files import file_state, matching_files, shown
from evalpipe.traffic.joining import Join
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.measures import EDIT_DISTANCE, FLAGS, OWN, Measure, Span, late_columns, measures_of
from evalpipe.traffic.run import ingest
from evalpipe.traffic.run.ids import logs_key
from evalpipe.traffic.run.joined_days import Days, changed_days, days_by_log, holds_any, joined_by_day

TABLE = "request_metrics"
READINGS = "metric_readings"


@dataclass(frozen=True)
class _LastReading:
    """What the newest row of `metric_readings` holds. Before the first reading it is empty."""

    definitions: Mapping[str, str] = field(default_factory=dict)
    spans: Mapping[str, Span] = field(default_factory=dict)
    """The span of each definition that comes through `logs.join`."""
    days: Mapping[str, Days] = field(default_factory=dict)
    """The first and the last day of each log that was read, by the log's state."""
    join: str | None = None
    joined: Mapping[str, str] = field(default_factory=dict)
    """A digest of what the joined files held for each day."""


def folders(workspace: Workspace) -> tuple[str, str]:
    """Return the folders that hold the numbers under today's definitions."""
    return LogMapping.of(workspace).version, digest(_definitions(workspace))


def current(workspace: Workspace) -> str:
    """Return SQL for each request's last row."""
    return _last_rows(workspace, folders(workspace)[1])


def value_of(name: str, table: str = TABLE) -> str:
    """Return SQL for a measure, over `current`."""
    pointer = literal(f"/{name.removeprefix(OWN)}")
    return f"({table}.own ->> {pointer})::double" if name.startswith(OWN) else f"{table}.{name}"


def spans(workspace: Workspace) -> dict[str, Span]:
    """Return the span of time that the joined files cover, for each measure that comes through `logs.join`."""
    known = _last_reading(workspace).spans
    return {name: known[definition] for name, definition in _definitions(workspace).items() if definition in known}


def unread(workspace: Workspace) -> bool:
    return _Reading(workspace).is_due


def run(workspace: Workspace) -> None:
    while (reading := _Reading(workspace)).is_due and not reading.save():
        pass


@dataclass
class _Reading:
    workspace: Workspace

    @cached_property
    def measures(self) -> list[Measure]:
        return measures_of(self.workspace.config.monitor)

    @cached_property
    def last(self) -> _LastReading:
        return _last_reading(self.workspace)

    @cached_property
    def late(self) -> list[frozenset[str]]:
        with connect() as connection:
            return late_columns(connection, self.workspace, self.measures)

    @cached_property
    def join(self) -> Join | None:
        """The join is None if no measure takes anything from it."""
        return Join.of(self.workspace) if any(self.late) else None

    @cached_property
    def join_state(self) -> str:
        return digest([file_state(self.workspace, path) for path in self.join.files] if self.join else [])

    @cached_property
    def states(self) -> dict[Path, str]:
        """A log's state changes with the log, with the definitions, and with what is taken from the join."""
        shared = folders(self.workspace), list(map(sorted, self.late)), self.join and self.join.state()
        logs = matching_files(self.workspace, LogMapping.of(self.workspace).logs.path)
        return {path: digest(file_state(self.workspace, path), shared) for path in logs}

    @cached_property
    def joined(self) -> dict[str, str]:
        names = frozenset[str]().union(*self.late)
        return joined_by_day(self.workspace, self.join, names) if self.join and self.join.files else {}

    @property
    def is_due(self) -> bool:
        if not (self.measures and self.states):
            return False
        return self.join_state != self.last.join or not self.last.days.keys() >= set(self.states.values())

    def _files(self) -> list[Path]:
        """List the logs that are new or changed, or hold a day on which the joined files have changed."""
        days, changed = self.last.days, changed_days(self.last.joined, self.joined)
        return [path for path, state in self.states.items() if state not in days or holds_any(days[state], changed)]

    def _days(self, connection: Connection) -> dict[str, Days]:
        """Return each log's first and last day, by its state. A trace may lie in a log that was not read otherwise."""
        staged, days = days_by_log(connection), {}
        for path, state in self.states.items():
            ends = [*self.last.days.get(state, ()), *staged.get(shown(self.workspace, path), ())]
            days[state] = ends and [min(ends), max(ends)]
        return days

    def save(self) -> bool:
        """Measure the requests and store the numbers. Return False if another run got in first."""
        from evalpipe.traffic.run.measuring import stage_measures

        workspace, store = self.workspace, self.workspace.store
        number = len(store.names(TABLE, *folders(workspace))) + 1
        with connect() as connection, track("Measuring the requests"):
            # Taken before reading, so that what the files gain meanwhile is read next time.
            join_state, files = self.join_state, self._files()
            stage_measures(
                connection, workspace, files, logs_key(workspace), self.measures, check_columns=self._may_lack_a_column
            )
            kept = erasures.not_forgotten(workspace, connection, "from measured")
            connection.execute(f"create temp table fresh as {kept}")
            connection.execute(f"create temp table changed as {self._changed(number)}")
            has_rows = connection.execute("from changed limit 1").fetchall()
            if has_rows and not ingest.add_part(
                connection, workspace, TABLE, number, "from changed", folders(workspace)[1]
            ):
                return False
            known, days = self._spans(connection), self._days(connection)
        # Written last, so that a reading that was cut short is made again.
        logs = {"days": days, "join": join_state, "joined": self.joined}
        row = {"definitions": _definitions(workspace), "logs": logs, "spans": known}
        store.append(READINGS, [row | {"read_at": now()}], LogMapping.of(workspace).version)
        return True

    def _changed(self, number: int) -> str:
        """Return SQL for the rows that are new or have changed. Adding one metric keeps the others' numbers."""
        definitions, before = _definitions(self.workspace), self.last.definitions
        carried = _last_rows(self.workspace, digest(before) if before != definitions else None)
        values = {}
        for at, name in enumerate(definitions):
            old = value_of(name, "kept")
            old = f"coalesce({value_of(name, 'carried')}, {old})" if before.get(name) == definitions[name] else old
            # An outcome stays when its file is deleted.
            values[name] = f"if(reported_{at}, value_{at}, coalesce({old}, value_{at}))"
        custom = ", ".join(
            f"{literal(name.removeprefix(OWN))}, {sql}" for name, sql in values.items() if name.startswith(OWN)
        )
        built_in = ", ".join(f"{values.get(name, 'null::double')} as {name}" for name in (*FLAGS, EDIT_DISTANCE))
        differs = " or ".join(f"{sql} is distinct from {value_of(name, 'kept')}" for name, sql in values.items())
        return f"""
            select request_id, {built_in}, {f"json_object({custom})" if custom else "null"}::varchar as own,
                   if(kept.revision is null, 0, {number})::bigint as revision
            from fresh
            full join ({carried}) as carried using (request_id)
            left join ({current(self.workspace)}) as kept using (request_id)
            where {differs}
        """

    def _spans(self, connection: Connection) -> dict[str, Span]:
        """Return each definition's span. Earlier definitions keep theirs, in case one of them is put back."""
        known, join = dict(self.last.spans), Join.of(self.workspace)
        for at, ((name, definition), late) in enumerate(
            zip(_definitions(self.workspace).items(), map(bool, self.late), strict=True)
        ):
            before = known.pop(definition, None)
            [span] = connection.execute(
                "select least(min(at_s), ?::double), greatest(max(at_s), ?::double, if(count(*) > 0, 0, null)) "
                f"from fresh where reported_{at} and coalesce(at_s, 0) <= epoch(now())",
                before or [None, None],
            ).fetchall()
            if late and join and not join.files and (before is None or before[1] is None):
                # Until a joined file is here, what the logs have never given is awaited, and the rest is their own.
                is_new = self.last.definitions.get(name) != definition
                late = span[1] is None and (is_new or before is not None)
            if late:
                known[definition] = span
        return known

    @property
    def _may_lack_a_column(self) -> bool:
        """Once its columns have been seen, one day's log without them is no mistake."""
        definitions, spans = _definitions(self.workspace), self.last.spans
        no_longer_joined = (
            definition in spans and not late for definition, late in zip(definitions.values(), self.late, strict=True)
        )
        return definitions != self.last.definitions or any(no_longer_joined)


def _definitions(workspace: Workspace) -> dict[str, str]:
    return {measure.name: digest(measure.name, measure.sql) for measure in measures_of(workspace.config.monitor)}


def _last_reading(workspace: Workspace) -> _LastReading:
    store = workspace.store
    last = store.names(READINGS, LogMapping.of(workspace).version)[-1:]
    for row in records(READINGS, store.read_files(READINGS, last)):
        known = {definition: tuple(span) for definition, span in row["spans"].items()}
        return _LastReading(row["definitions"], known, **(row["logs"] or {}))
    return _LastReading()


def _last_rows(workspace: Workspace, definitions: str | None) -> str:
    files = workspace.store.files(TABLE, LogMapping.of(workspace).version, definitions) if definitions else []
    return select(TABLE).replace(f"stored.{TABLE}", f"({relation(TABLE, files)})")
