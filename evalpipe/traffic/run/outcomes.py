"""Reads outcomes from the files of `logs.join`, and refuses any mapping that would show them to a system."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import polars as pl

from evalpipe.config.predictions import OUTCOME, Predictions
from evalpipe.errors import EvalpipeError
from evalpipe.store.engine import Connection, complaint, connect, identifier
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.fields import Field, fold, parse_field
from evalpipe.traffic.files import matching_files
from evalpipe.traffic.joining import Join, ignoring_case
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.run.ids import RequestIds
from evalpipe.traffic.tables import columns_of

_ROLE = "predictions.outcome"


def read_outcomes(workspace: Workspace, settings: Predictions) -> tuple[pl.DataFrame, bool | None]:
    """Return `request_id`, `positive` and `outcome_at` for each id in the files, and the outcome of an absent id."""
    import duckdb

    with connect() as connection, ignoring_case(connection):
        field = parse_field(connection, settings.outcome, _ROLE)
        names, join = _columns(field, settings), Join.of(workspace)
        for name in names:
            if join and fold(name) not in join.columns:
                role = "predictions.outcome_at" if name == settings.outcome_at else _ROLE
                raise parse_field(connection, "id", role).absent("logs.join", (name,), sorted(join.columns))
        rows = read_joined(workspace, names, times=[settings.outcome_at] if settings.outcome_at else [])
        connection.register("joined", rows)
        moment = identifier(settings.outcome_at) if settings.outcome_at else "null::timestamptz"
        positive = f"{field.sql}::boolean" if len(rows) else "null::boolean"
        try:
            outcomes = connection.sql(
                f"select request_id, {positive} as positive, {moment} as outcome_at from joined"
            ).pl()
            [(absent,)] = connection.execute(f"select {positive} from (select 1) left join joined on false").fetchall()
        except duckdb.Error as error:
            _refuse_stray_text(connection, [name for name in names if rows[name].dtype == pl.String])
            # A failed conversion quotes the value, which may be anything.
            why = "a value is neither" if isinstance(error, duckdb.ConversionException) else complaint(error)
            raise EvalpipeError(
                f"{_ROLE} must be true or false for each row of logs.join: {why}. Write a test, as in status = 'fraud'."
            ) from None
    return outcomes, absent


def _refuse_stray_text(connection: Connection, names: Iterable[str]) -> None:
    """Raise if a few cells, such as #DIV/0!, have made text of a column of numbers or of truth values."""
    for name in names:
        column = identifier(name)
        is_text = f"{column} is not null and coalesce(try({column}::double), try({column}::boolean)::int) is null"
        strays = f"select min(request_id) from joined where {is_text} having 2 * count(*) < "
        strays += f"(select count({column}) from joined) and count(*) > 0"
        for (request_id,) in connection.execute(strays).fetchall():
            raise EvalpipeError(
                f'logs.join: {name} is text for the id "{request_id}", and a number or true or false for most. '
                "Correct that cell, or leave it empty."
            ) from None


def refuse_leaks(workspace: Workspace, settings: Predictions, frozen: Iterable[str] = ()) -> None:
    """Raise if a field, or one of the attributes that items were `frozen` with, would show a system the outcome."""
    with connect() as connection:
        outcome_columns = set(map(fold, _columns(parse_field(connection, settings.outcome, _ROLE), settings)))
        shown = list(_shown_to_systems(connection, workspace))
    join = Join.of(workspace)
    late = {fold(path[0]) for field in shown for path in field.paths} & (join.columns if join else set())
    if late - outcome_columns:
        logs = matching_files(workspace, LogMapping.of(workspace).logs.path)
        late = late.difference(map(fold, columns_of(workspace, logs[-1]))) if logs else set()
    for field in shown:
        for column, *_ in field.paths:
            if fold(column) in outcome_columns | late:
                raise EvalpipeError(
                    f'{field.role} reads "{column}", which comes with the outcome, so systems would see it. Remove '
                    f"it. To oversample a class, list {OUTCOME} in task_set.strata: that is kept from them."
                )
    for name in frozen:
        if fold(name) in outcome_columns | {OUTCOME}:
            raise EvalpipeError(
                f'The task set was frozen with the attribute "{name}", which would show systems the outcome. '
                "Draw another: set task_set.rotate_fraction to 1 and run `evalpipe rotate`, or name a new store."
            )


def _columns(field: Field, settings: Predictions) -> list[str]:
    return list(dict.fromkeys([*(path[0] for path in field.paths), *filter(None, [settings.outcome_at])]))


def _shown_to_systems(connection: Connection, workspace: Workspace) -> Iterator[Field]:
    for name, field in LogMapping.of(workspace).fields(connection, whole=True).items():
        if name in ("input", "context") or name.startswith("attribute_"):
            yield field


def read_joined(workspace: Workspace, names: Sequence[str], *, times: Collection[str] = ()) -> pl.DataFrame:
    """Read `request_id` and the named columns, with one row for each id. The logs are not needed.

    Numbers and truth values have their types, and the names in `times` are moments. Text is raw: it must be
    pseudonymised before it is stored or sent.
    """
    join = Join.of(workspace)
    if join is None:
        raise EvalpipeError("logs.join is not set. Name the files that hold what arrives later: join: outcomes/*.csv")
    with connect() as connection:
        spellings = join.load(connection, names, times)
        columns = "".join(
            f", {f'_joined_{at}::timestamptz' if name in times else spelling.value(f'_joined_{at}')}"
            f" as {identifier(name)}"
            for at, (name, spelling) in enumerate(zip(names, spellings, strict=True))
        )
        rows: pl.DataFrame = connection.sql(f"select _joined_id as request_id {columns} from joined order by 1").pl()
    return rows.with_columns(pl.col("request_id").map_elements(RequestIds(workspace).stored, pl.String))
