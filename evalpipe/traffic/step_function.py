"""Defines the SQL function that lists the steps of a logged conversation."""

import pyarrow as pa

from evalpipe.conversations.exchange import Unreadable
from evalpipe.conversations.steps import steps_of
from evalpipe.store.engine import Connection, define_function
from evalpipe.traffic.exchanges import exchange_of
from evalpipe.traffic.language_of import language_of

STEPS = "steps_in(input, output, tool_calls, turn, is_error(error)::varchar)"
"""SQL over `log_rows` for a row's `steps`, and the `fault` that keeps them from being read."""
NO_STEPS = "{'steps': null::boolean, 'fault': null::varchar}"
_STEP = """struct(
    place integer, input_digest bigint, input_chars bigint, output_chars bigint, name varchar, user_turns integer,
    language varchar, last_words_chars integer, is_history boolean
)"""
_CELLS = ("input", "output", "tool_calls", "turn", "failed")


def define_steps_in(connection: Connection, *, with_language: bool) -> None:
    returns = f"struct(steps {_STEP}[], fault varchar)"
    arrow_type = connection.sql(f"select null::{returns}").to_arrow_table().schema[0].type

    def listed(row: dict[str, str | None]) -> dict[str, object]:
        if not row["input"]:
            return {}
        try:
            exchange = exchange_of(row)
        except Unreadable as fault:
            return {"fault": str(fault)}
        steps = list(steps_of(exchange, failed=row["failed"] == "true" or exchange.error is not None))
        return {
            "steps": [
                step._asdict()
                | {"language": language_of(step.last_words) if with_language else None}
                | {"last_words_chars": len(step.last_words)}
                for step in steps
            ]
        }

    def steps_in(
        inputs: pa.Array, outputs: pa.Array, tool_calls: pa.Array, turns: pa.Array, failures: pa.Array
    ) -> pa.Array:
        rows = pa.table([inputs, outputs, tool_calls, turns, failures], _CELLS).to_batches(64)
        return pa.array([listed(row) for batch in rows for row in batch.to_pylist()], arrow_type)

    define_function(connection, "steps_in", steps_in, texts=len(_CELLS), returns=returns)
