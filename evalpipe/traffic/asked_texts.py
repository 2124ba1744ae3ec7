"""Reads what each logged request asks, by the digest of its input. The texts are raw, and are never stored."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from evalpipe.config.project import Project
from evalpipe.conversations.bodies import MAY_BE_A_BODY
from evalpipe.conversations.exchange import Unreadable, read_exchange
from evalpipe.conversations.steps import steps_of
from evalpipe.store.engine import Connection, define_function, literal
from evalpipe.traffic.exchanges import exchange_of
from evalpipe.traffic.log_rows import load_logs
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.topics.asked import asked_in, gist

_CELLS = ("input", "output", "tool_calls", "turn")
_STEPS = "struct(input_digest bigint, text varchar)[]"
_ROWS = f"""
    select (md5_number(input) >> 65)::bigint as input_digest,
           case when length(input) > 1000 or regexp_matches(input, '^\\s*[\\[{{]|' || {literal(MAY_BE_A_BODY)})
               then asked_in(input) else input end as text
    from log_rows
    where input is not null
"""


def load_texts(connection: Connection, project: Project, files: Sequence[Path], *, into: str, wanted: str) -> None:
    """Fill the table `into` with `input_digest` and `text`, for the digests that the select `wanted` gives."""
    if LogMapping.of(project).has_steps:
        arrow_type = connection.sql(f"select null::{_STEPS}").to_arrow_table().schema[0].type

        def asked_by_step(inputs: pa.Array, outputs: pa.Array, tool_calls: pa.Array, turns: pa.Array) -> pa.Array:
            rows = pa.table([inputs, outputs, tool_calls, turns], _CELLS).to_batches(64)
            return pa.array([_steps(row) for batch in rows for row in batch.to_pylist()], arrow_type)

        define_function(connection, "asked_by_step", asked_by_step, texts=len(_CELLS), returns=_STEPS)
        texts = f"select unnest(asked_by_step({', '.join(_CELLS)}), recursive := true) from log_rows"
    else:
        define_function(connection, "asked_in", _whole_inputs, texts=1, returns="varchar")
        texts = _ROWS
    keep = f"from ({texts}) where input_digest in ({wanted})"
    load_logs(connection, project, files, into=into, keep=keep)


def _whole_inputs(inputs: pa.Array) -> pa.Array:
    return pa.array(map(_whole_input, inputs.to_pylist()), pa.string())


def _whole_input(sent: str | None) -> str:
    with suppress(Unreadable):
        return gist(asked_in(read_exchange(sent or "", None).input))
    return ""


def _steps(row: dict[str, str | None]) -> list[dict[str, object]]:
    if not row["input"]:
        return []
    try:
        exchange = exchange_of(row)
    except Unreadable:
        return []
    return [
        {"input_digest": step.input_digest, "text": gist(asked_in(exchange.messages[: step.place]))}
        for step in steps_of(exchange, failed=True)
    ]
