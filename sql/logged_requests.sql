-- One row per readable log line, with its request's id.
-- A row with no id gets one that survives its file being renamed, copied or added to: a digest of the row, and of
-- which repeat in the file it is. Rows with no timestamp either may well be alike in two files, so there the file's
-- first rows count too. traffic/run/overlaps.py then finds the exports that overlap.
with unnamed as (
    select
        *,
        row_number() over (partition by file, row_digest order by line) as repeat,
        row_number() over (partition by file order by line) as position
    from log_lines
    where id is null and fault is null
),

openings as (
    select file, list(row_digest order by line) as first_rows
    from unnamed
    where position <= 8
    group by file
),

named as (
    select *, id as request_id from log_lines where id is not null and fault is null
    union all by name
    select
        unnamed.* exclude (repeat, position),
        left(
            md5(concat_ws(
                ' ', row_digest, repeat, case when "timestamp" is null then first_rows[:position]::varchar end
            )),
            16
        ) as request_id
    from unnamed
    inner join openings using (file)
)

select
    request_id, "timestamp", attribute_values, input_digest, input_chars, output_chars, failed, latency_ms, cost_usd,
    input_tokens, output_tokens, session_digest, joined, trace_parts, content_digest, measures, file, line, steps,
    false as is_copy
from named
