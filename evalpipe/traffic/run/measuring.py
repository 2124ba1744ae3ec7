"""Reduces each request to its measures, as the logs and the joined files are read."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from evalpipe.errors import EvalpipeError
from evalpipe.store.engine import Connection, define_function, identifier, literal
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.fields import parse_field
from evalpipe.traffic.joining import Join
from evalpipe.traffic.measures import Measure, late_columns, measure_fields
from evalpipe.traffic.rows import place
from evalpipe.traffic.run.staging import stage_logs

_MOST_UNREADABLE = 0.05


def stage_measures(
    connection: Connection,
    workspace: Workspace,
    files: Sequence[Path],
    key: bytes,
    measures: Sequence[Measure],
    *,
    check_columns: bool,
) -> None:
    """Make the view `measured`, with `request_id`, `session_digest` and `at_s`.

    Measure n adds `value_n`, and `reported_n`, which is false where the joined columns have nothing for the request.
    """
    fields, numbers, join = measure_fields(connection, measures), [], Join.of(workspace)
    # With no joined file here, any column may be one of theirs, and only a row that has them all lacks nothing.
    joiner = " or " if join and join.files else " and "
    for at, (measure, late) in enumerate(zip(measures, late_columns(connection, workspace, measures), strict=True)):
        said = joiner.join(f"{identifier(name)} is not null" for name in sorted(late)) or "true"
        fields[f"reported_{at}"] = parse_field(connection, said, measure.role)
        numbers += [_number(measure, f"measure_{at}"), f"(reported_{at} = 'true')::double"]
    define_function(connection, "edit_distance", _distances, texts=2, returns="double")
    stage_logs(connection, workspace, files, key, check_columns=check_columns, more=fields, numbers=numbers)
    for at, measure in enumerate(measures):
        _refuse_unreadable(connection, measure, f"measures[{2 * at + 1}]")
    columns = ", ".join(
        f"nullif(numbers[{2 * at + 1}], 'nan'::double) as value_{at}, numbers[{2 * at + 2}] = 1 as reported_{at}"
        for at in range(len(measures))
    )
    connection.execute(f"""
        create temp view measured as
        select request_id, session_digest, at_s, {columns}
        from (
            select request_id, min(session_digest) as session_digest, min(epoch("timestamp")) as at_s,
                   arg_min(measures, (file, line)) as numbers
            from logged_requests group by request_id
        )
    """)


def _number(measure: Measure, text: str) -> str:
    """Return SQL for the measure's number. It is null for no value, and NaN for one that cannot be read."""
    if measure.kind == "text":
        return f"edit_distance(answer, nullif({text}, ''))"
    number = f"coalesce(try_cast({text} as double), try_cast(trim({text}) as boolean)::double)"
    fits = f"{number} in (0, 1)" if measure.kind == "flag" else f"abs({number}) <= 1e15"
    return f"case when stated({text}) is null then null when {fits} then {number} else 'nan'::double end"


def _refuse_unreadable(connection: Connection, measure: Measure, number: str) -> None:
    """Raise if many values are unreadable, as the setting then does not fit the files. A few are just unknown."""
    bad = f"(isnan({number}) or fault = {literal(f'{measure.role} cannot be computed')})"
    [(count, given, first)] = connection.execute(
        f"select count(*) filter {bad}, count(*) filter ({number} is not null or {bad}), "
        f"min((file, line)) filter {bad} from log_lines"
    ).fetchall()
    if count > _MOST_UNREADABLE * given:
        wanted = {"flag": "true or false", "number": "a number, or true or false,", "text": "text"}[measure.kind]
        raise EvalpipeError(
            f"{measure.role} is not {wanted} for {count:,} of {given:,} requests, first for {place(*first)}. "
            "Write an expression that is, as in action = 'sent'."
        )


def _distances(drafts: pa.Array, sent: pa.Array) -> pa.Array:
    """Compute Levenshtein's distance over the longer text's length. DuckDB's function counts bytes, not letters."""
    from rapidfuzz.distance.Levenshtein import normalized_distance

    def distance(draft: str | None, edited: str | None) -> float | None:
        return None if draft is None or edited is None else normalized_distance(draft, edited, processor=_as_typed)

    return pa.array(map(distance, drafts.to_pylist(), sent.to_pylist()), pa.float64())


def _as_typed(text: str) -> str:
    """Undo a mail program's line endings, accents and non-breaking spaces, which are not edits."""
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\N{NO-BREAK SPACE}", " ").strip()
