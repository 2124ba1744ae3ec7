"""Stages log files as rows in DuckDB, to be counted or stored. Their text is digested and dropped as it is read."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from evalpipe.privacy.name_words import ORDINARY
from evalpipe.store.bundled import select
from evalpipe.store.engine import Connection, literal
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.attributes import WITHHELD
from evalpipe.traffic.fields import Field
from evalpipe.traffic.log_rows import load_logs
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.run.ids import define_stored_id
from evalpipe.traffic.run.overlaps import define_logged_requests
from evalpipe.traffic.run.steps import split_into_steps
from evalpipe.traffic.step_function import NO_STEPS, STEPS
from evalpipe.traffic.times import define_times, settle_times


def stage_logs(
    connection: Connection,
    workspace: Workspace,
    files: Sequence[Path],
    key: bytes,
    *,
    check_columns: bool,
    more: Mapping[str, Field] | None = None,
    numbers: Sequence[str] = (),
) -> list[str]:
    """Make the table `log_lines` and the view `logged_requests`, and give notes on the files' columns.

    Their `attribute_values` are the mapping's attributes in order, and then the logged system. Their `measures` are
    the `numbers`, as SQL over the mapping's fields and `more`.
    """
    mapping = LogMapping.of(workspace)
    connection.execute("set variable session_key = ?", [key.hex()])
    define_stored_id(connection, workspace, key)
    define_times(connection)
    names = " || ' ' || ".join(f"coalesce(name_{index}, '')" for index in range(len(mapping.names)))
    columns = [*(f"attribute_{index}" for index in range(len(mapping.attributes))), "system"]
    values = ", ".join(_short_and_nameless(column, names) for column in columns)
    wanted = "wanted = 'true'" if mapping.logs.where else "true"
    mapped = f"""
        select file, line, content, fault, id, input, answer, "timestamp", latency_ms, cost_usd, input_tokens,
               coalesce(exchange.input_chars, length(input)) as input_chars, context, reference,
               output_tokens, error, session, joined, trace_parts, [{values}] as attribute_values, {wanted} as wanted,
               [{", ".join(numbers)}]::double[] as measures, {STEPS if mapping.has_steps else NO_STEPS} as split
        from {_with_names(names) if names else "log_rows"}
    """
    keep = f"with mapped_rows as ({mapped}) from ({select('log_lines')})"
    notes = load_logs(connection, workspace, files, into="log_lines", keep=keep, check_columns=check_columns, more=more)
    settle_times(connection, "log_lines")
    define_logged_requests(connection, workspace)
    if mapping.has_steps:
        split_into_steps(connection, workspace)
    return notes


def _with_names(names: str) -> str:
    # The keys of an object of names, such as first_name, are no part of them.
    listed = rf"""regexp_replace({names}, '"[^"]*":', '', 'g')"""
    return f"(select *, {_words('listed_names')} as name_words from (select *, {listed} as listed_names from log_rows))"


def _folded(text: str) -> str:
    return f"lower(if(strlen({text}) = length({text}), {text}, translate(strip_accents({text}), 'ıøłđ', 'iold')))"


def _words(text: str) -> str:
    return rf"regexp_extract_all({_folded(text)}, '[\pL\pM]{{3,}}')"


def _holds_a_name(column: str) -> str:
    """Return SQL for whether the column holds one of the row's `listed_names`, or a part of one."""
    shared = f"list_intersect({_words(column)}, name_words)"
    # A contact called Hope must not take a stratum called hope away.
    is_label = f"{column} = lower({column}) and not contains({column}, ' ')"
    ordinary = f"[{', '.join(map(literal, sorted(ORDINARY)))}]"
    too_short_for_a_word = rf"regexp_full_match({column}, '\p{{Lu}}\p{{Ll}}|\p{{Lo}}{{2,}}')"
    return f"""case
        when lower(trim({column})) = lower(trim(listed_names)) then true
        when contains(listed_names, {column}) and {too_short_for_a_word} then true
        when len(list_filter(name_words, lambda word: contains({_folded(column)}, word))) > 0
            then len({shared}) > 0 and not ({is_label} and list_has_all({ordinary}, {shared}))
    end"""


def _short_and_nameless(column: str, names: str) -> str:
    personal = f"length({column}) > 100" + (f" or {_holds_a_name(column)}" if names else "")
    tidied = f"nullif(nfc_normalize(trim({column})), '')"
    label = f"if({column} in ('TRUE', 'FALSE', 'True', 'False'), lower({column}), {tidied})"
    return f"case when {personal} then '{WITHHELD}' else {label} end"
