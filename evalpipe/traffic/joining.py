"""Reads `logs.join`: columns that arrive after their requests, matched by id. Of several values, the last counts."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from evalpipe.config.project import Project
from evalpipe.identity import digest
from evalpipe.store.engine import Connection, connect, identifier
from evalpipe.traffic.blanks import unpadded
from evalpipe.traffic.fields import Field, fold, parse_field
from evalpipe.traffic.files import file_state, holds_json, matching_files
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.readers.selected import Selected
from evalpipe.traffic.rows import load_rows, require_columns
from evalpipe.traffic.spellings import ColumnSurvey, Spelling
from evalpipe.traffic.tables import columns_of, refuse_faults
from evalpipe.traffic.times import define_times, settle_times

AWAITED = "awaited"
"""The state of a join that has no file yet."""

_SAMPLE = 50_000


@dataclass(frozen=True)
class Join:
    project: Project
    files: list[Path]
    given: Mapping[str, str]
    """SQL for the id, and for the columns that `join.fields` names."""
    columns: frozenset[str]

    @classmethod
    def of(cls, project: Project) -> Self | None:
        logs = LogMapping.of(project).logs
        if logs.join is None:
            return None
        files = [path for path in matching_files(project, logs.join.path) if path.stat().st_size]
        columns = {fold(name) for path in files for name in columns_of(project, path)}
        # Whoever exports the outcomes is likely to call the id what the logs call it.
        logged = logs.fields.get("id", "request_id").rpartition(".")[2]
        given = {"id": logged if fold(logged.strip('"')) in columns else "id", **logs.join.fields}
        return cls(project, files, given, frozenset(columns | set(map(fold, given))))

    def offered_to(self, fields: Mapping[str, Field]) -> dict[str, Field]:
        """Mark each field with the columns that it may take from the join.

        Until a file is here, that is all of them.
        """
        offered = dict(fields)
        for name, field in fields.items():
            # An outcome's own time is not the time of its request.
            if name not in ("id", "input", "wanted") and (field.expected or name not in ("timestamp", "session")):
                names = {path[0] for path in field.paths if fold(path[0]) in self.columns or not self.files}
                offered[name] = replace(field, joined=frozenset(names))
        return offered

    def state(self) -> str | None:
        """Return a digest that changes when the requests need reading again, or None if no field uses the join."""
        if not self.files:
            return AWAITED
        with connect() as connection:
            fields = self.offered_to(LogMapping.of(self.project).fields(connection, whole=False))
        used = any(field.joined for field in fields.values())
        return digest([file_state(self.project, path) for path in self.files]) if used else None

    def load(self, connection: Connection, names: Sequence[str], times: Collection[str] = ()) -> list[Spelling]:
        """Make the table `joined`, with `_joined_id` and for each name in turn the text `_joined_0`, `_joined_1`..."""
        given = {fold(name): sql for name, sql in self.given.items()}
        fields = {"id": parse_field(connection, given["id"], "logs.join.fields.id")}
        for place, name in enumerate(names):
            sql = given.get(fold(name), identifier(name))
            field = parse_field(connection, sql, f"logs.join.fields.{name}")
            fields[f"_joined_{place}"] = replace(field, unpadded=True)
        texts = ", ".join(f"{unpadded(name)} as {name}" for name in fields)
        keep = f"select file, line, fault, {texts} from file_rows"
        with ignoring_case(connection):
            file_columns = load_rows(connection, self.project, self.files, fields, into="joined_rows", keep=keep)
        for columns in file_columns:
            if not holds_json(Path(columns.file)):
                require_columns({"id": fields["id"]}, [columns])
        connection.execute("update joined_rows set fault = coalesce(fault, 'it has no id') where id is null")
        for place in (names.index(name) for name in times):
            respell_times(connection, "joined_rows", f"_joined_{place}")
        refuse_faults(connection, "joined_rows")
        cells = list(fields)[1:]
        last = "".join(f", arg_max({cell}, (file, line)) as {cell}" for cell in cells)
        connection.execute(
            f"create or replace temp table joined as select id as _joined_id {last} from joined_rows group by 1;"
            "drop table joined_rows"
        )
        samples = (f"select distinct {cell} from joined order by md5({cell}) limit {_SAMPLE}" for cell in cells)
        return [ColumnSurvey(text for (text,) in connection.execute(sql).fetchall()).spelling() for sql in samples]


class JoinedColumns:
    """Widens the selects over a log with the joined columns. Where a log has a column itself, its own is used."""

    def __init__(self, connection: Connection, join: Join, fields: Mapping[str, Field]) -> None:
        self._fields = fields
        self._names = sorted({name for field in fields.values() for name in field.joined})
        self._spellings = join.load(connection, self._names)

    def added_to(self, selected: Selected) -> Selected:
        nested = {path[0] for field in self._fields.values() for path in field.paths if path[1:]}
        scope = "".join(
            f", {f'try_cast(_joined_{at} as json)' if name in nested else spelling.value(f'_joined_{at}')}"
            f" as {identifier(name)}"
            for at, (name, spelling) in enumerate(zip(self._names, self._spellings, strict=True))
        )
        # Of two columns with one name, the first keeps it.
        sql = f"""
            select * from (
                select * {scope}
                from (select *, trim(({selected.boxed["id"]})[1]) as _id from ({selected.sql}))
                left join joined on _id = _joined_id
            )
        """
        boxed = {**selected.boxed, "joined": "[(_joined_id is not null)::varchar]"}
        for name, field in self._fields.items():
            if field.plain and field.joined:
                at = self._names.index(field.paths[0][0])
                late = self._spellings[at].boxed(field, f"_joined_{at}", field.paths[0][1:])
                boxed[name] = f"if(coalesce(({boxed[name]})[1], 'null') = 'null', {late}, {boxed[name]})"
        return replace(selected, sql=sql, boxed=boxed)


@contextmanager
def ignoring_case(connection: Connection) -> Iterator[None]:
    """Within this block, `status = 'fraud'` also holds for Fraud and FRAUD, and an accent may be stored either way."""
    connection.execute("set default_collation = 'nocase.nfc'")
    try:
        yield
    finally:
        connection.execute("reset default_collation")


def respell_times(connection: Connection, table: str, cell: str) -> None:
    """Give a column of rows' text the one spelling that casts to a moment. A row that has none gets a fault."""
    define_times(connection)
    connection.execute(f"""
        create or replace temp table {table} as
        select *, nullif(trim({cell}), '') as time_text, plain_time(time_text) as "timestamp" from {table}
    """)
    settle_times(connection, table)
    connection.execute(f"""
        create or replace temp table {table} as
        select * exclude (time_text, "timestamp") replace ("timestamp"::varchar as {cell}) from {table}
    """)
