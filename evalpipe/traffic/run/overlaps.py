"""Gives a row with no id the id of the request that an overlapping export already holds.

Rows are compared on what `traffic` keeps of them, so the earlier export may be gone or may be in another format.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from evalpipe.store.bundled import select
from evalpipe.store.engine import Connection, literal
from evalpipe.store.views import globs
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.attributes import WITHHELD, label_key
from evalpipe.traffic.fields import pointer
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.shared_runs import first_sightings

_FACTS = """
    epoch_us("timestamp"), input_digest, input_chars::bigint, output_chars::bigint, latency_ms, cost_usd, input_tokens,
    output_tokens, session_digest
"""


def define_logged_requests(connection: Connection, workspace: Workspace) -> None:
    """Make the view `logged_requests` over the staged `log_lines`, with one id for the rows that are one request."""
    connection.execute(f"create or replace temp view logged_requests as {select('logged_requests')}")
    [(files,)] = connection.execute("select count(distinct file) from log_lines where id is null").fetchall()
    stored = workspace.store.files("traffic", LogMapping.of(workspace).version) if files else []
    parts = _parts(stored) if stored else None
    if files + len(stored) < 2 or not _any_row_is_shared(connection, parts):
        return
    connection.execute(f"""
        create or replace temp table unnamed_requests as
        select *, hash({_FACTS}) as digest
        from logged_requests semi join (select file, line from log_lines where id is null) using (file, line)
    """)
    _put_in_sequence(connection, workspace, parts)
    if _match_ids(connection):
        connection.execute(f"""
            create or replace temp view logged_requests as
            select staged.* replace (coalesce(known_id, staged.request_id) as request_id)
            from ({select("logged_requests")}) as staged left join known_ids using (file, request_id)
        """)
    connection.execute("drop table unnamed_requests; drop table sequences")


def _parts(files: Sequence[Path]) -> str:
    return f"read_parquet({globs(files)}, filename = 'part', hive_partitioning = false, union_by_name = true)"


def _any_row_is_shared(connection: Connection, parts: str | None) -> bool:
    """Return whether a staged row is also in another file or in the store. Most logs need no more than this."""
    rows = f"select hash({_FACTS}) as digest, hash(file) as source from log_lines where id is null and fault is null"
    shared = "select 1 from staged group by digest having min(source) != max(source)"
    if parts:
        shared += f" union all select 1 from {parts} where hash({_FACTS}) in (select digest from staged)"
    return bool(connection.execute(f"with staged as ({rows}) from ({shared}) limit 1").fetchall())


def _put_in_sequence(connection: Connection, workspace: Workspace, parts: str | None) -> None:
    """Make the table `sequences`: what each earlier ingest took from a file, and then each staged file, row by row."""
    rows = "select null::varchar as part, file, line, request_id, digest, attribute_values from unnamed_requests"
    if parts:
        values = [f"(attributes ->> {pointer((name,))})" for name in LogMapping.of(workspace).attributes]
        rows += f"""
            union all
            select part, file, line, request_id, hash({_FACTS}), [{", ".join([*values, "system"])}]::varchar[]
            from {parts}
            semi join (
                select part, file from {parts} where hash({_FACTS}) in (select digest from unnamed_requests)
            ) using (part, file)
        """
    connection.execute(f"""
        create or replace temp table sequences as
        select *, row_number() over (order by part nulls last, file, line, request_id) - 1 as position from ({rows})
    """)


def _match_ids(connection: Connection) -> bool:
    """Make the table `known_ids`, unless no rows overlap. Return whether it was made."""
    sizes = "select count(*), part is not null from sequences group by part, file order by min(position)"
    sequences = connection.execute(sizes).fetchall()
    if len(sequences) < 2:
        return False
    digests = connection.sql("select digest from sequences order by position").to_arrow_table()["digest"].to_numpy()
    first = first_sightings(digests, [size for size, _ in sequences], sum(is_stored for _, is_stored in sequences))
    repeated = np.flatnonzero(first != np.arange(len(first)))
    if not len(repeated):
        return False
    connection.register("sightings", pa.table({"position": repeated, "first_position": first[repeated]}))
    connection.execute(f"""
        create or replace temp table known_ids as
        with pairs as (
            select later.file, later.line, later.request_id, earlier.request_id as known_id,
                   list_zip(later.attribute_values, earlier.attribute_values) as attribute_pairs
            from sightings
            inner join sequences as later using (position)
            inner join sequences as earlier on earlier.position = first_position
            -- A request that is stored keeps its id.
            where later.part is null
                and later.request_id not in (select request_id from sequences where part is not null)
        )
        select pairs.file, pairs.request_id, known_id
        from pairs
        -- Two rows of one file are never one request.
        anti join unnamed_requests as sibling on sibling.file = pairs.file and sibling.request_id = known_id
        where list_bool_and(list_transform(attribute_pairs, lambda pair:
            pair[2] is not distinct from {literal(WITHHELD)}
            or {label_key("pair[1]")} is not distinct from {label_key("pair[2]")}
        ))
        qualify row_number() over (partition by pairs.file, known_id order by pairs.line) = 1
    """)
    connection.unregister("sightings")
    return True
