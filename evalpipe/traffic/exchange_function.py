"""Defines the SQL function that reads a row's input and output where they may be in a provider's spelling.

It runs in Python, so it is called only for rows that are neither plain text nor plain chat messages.
"""

import pyarrow as pa

from evalpipe.conversations.bodies import MAY_BE_A_BODY
from evalpipe.conversations.exchange import Unreadable, read_exchange
from evalpipe.conversations.json_text import as_text
from evalpipe.conversations.messages import text_of
from evalpipe.store.engine import Connection, define_function, literal

_RETURNS = """struct(
    fault varchar, error varchar, answer varchar, input_chars bigint, user_turns bigint, last_words varchar
)"""
_TEXT = r'"(?:[^"\\]|\\.)*"'
_OTHER = rf'"\w+": ?(?:{_TEXT}|null|[\d.]+)'
_ROLE, _CONTENT = '"role": ?"(?:system|developer|user|assistant)"', f'"content": ?{_TEXT}'
_BETWEEN = rf",\s*(?:{_OTHER},\s*)*"
_MESSAGE = rf"\{{\s*(?:{_OTHER},\s*)*(?:{_ROLE}{_BETWEEN}{_CONTENT}|{_CONTENT}{_BETWEEN}{_ROLE})(?:,\s*{_OTHER})*\s*\}}"
_PLAIN_CHAT = rf"\[\s*{_MESSAGE}(?:,\s*{_MESSAGE})*\s*\]"
_SPELLED_OUTPUT = f"regexp_matches(output, {literal(MAY_BE_A_BODY)}) or contains(output, 'think>')"
_SPELLED_INPUT = f"""case
    when regexp_full_match(input, {literal(_PLAIN_CHAT)})
        then case when coalesce(output, '') = '' then (input ->> '$[#-1].role') = 'assistant' end
    else regexp_matches(input, {literal(MAY_BE_A_BODY)})
end"""


def with_exchange(connection: Connection, rows: str, *, has_steps: bool) -> str:
    """Return a select over `rows` that adds `exchange`, null for a plain row, and `answer`, the text that was served.

    What cannot be read becomes the row's `fault`, and a provider's error body its `error`. Where rows are split into
    steps, that reads the input.
    """
    arrow_type = connection.sql(f"select null::{_RETURNS}").to_arrow_table().schema[0].type

    def exchange_in(inputs: pa.Array, outputs: pa.Array) -> pa.Array:
        batches = pa.table([inputs, outputs], ["sent", "output"]).to_batches(64)
        return pa.array([_facts(**row) for batch in batches for row in batch.to_pylist()], arrow_type)

    define_function(connection, "exchange_in", exchange_in, texts=2, returns=_RETURNS)
    is_spelled, sent = (_SPELLED_OUTPUT, "''") if has_steps else (f"{_SPELLED_OUTPUT} or {_SPELLED_INPUT}", "input")
    return f"""
        select * replace (
            coalesce(fault, exchange.fault) as fault,
            case when exchange.error is null or is_error(error) then error else exchange.error end as error
        ), if(exchange is null, output, exchange.answer) as answer
        from (select *, case when {is_spelled} then exchange_in({sent}, output) end as exchange from {rows})
    """


def _facts(sent: str | None, output: str | None) -> dict[str, object]:
    try:
        exchange = read_exchange(sent or "", output)
    except Unreadable as fault:
        return {"fault": str(fault)}
    asked = exchange.input
    said = [asked] if isinstance(asked, str) else [turn["content"] for turn in asked if turn["role"] == "user"]
    return {
        "error": exchange.error,
        "answer": exchange.text,
        "input_chars": len(as_text(asked)),
        "user_turns": len(said),
        "last_words": text_of(said[-1:])[:400],
    }
