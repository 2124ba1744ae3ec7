-- One row per line of a log that `where` lets through, with no text. `fault` says why a line is no request.
with spelled as (
    select
        * replace (nullif(trim(id), '') as id, nullif(trim(session), '') as session),
        stated("timestamp") as time_text,
        [stated(latency_ms), stated(cost_usd), stated(input_tokens), stated(output_tokens)] as texts
    from mapped_rows
),

typed as (
    select
        *,
        stored_id(id) as request_id,
        plain_time(time_text) as moment,
        list_transform(texts, lambda text: try_cast(text as double)) as numbers,
        list_position(
            list_transform(texts, lambda text: text is null or try_cast(text as double) between 0 and 1e15 is true),
            false
        ) as bad_number
    from spelled
)

select
    file,
    line,
    request_id as id,
    case when id is null then (md5_number(trim(content, e' \r\n')) >> 65)::bigint end as row_digest,
    moment as "timestamp",
    case when moment is null then time_text end as time_text,
    attribute_values,
    measures,
    (md5_number(input) >> 65)::bigint as input_digest,
    case when coalesce(context, reference) is not null
        then (md5_number(concat_ws(e'\n', getvariable('session_key'), input, context, 'and', reference)) >> 65)::bigint
    end as content_digest,
    input_chars,
    length(answer) as output_chars,
    is_error(error) as failed,
    numbers[1] as latency_ms,
    numbers[2] as cost_usd,
    try_cast(numbers[3] as bigint) as input_tokens,
    try_cast(numbers[4] as bigint) as output_tokens,
    (md5_number(getvariable('session_key') || session) >> 65)::bigint as session_digest,
    split.steps,
    session is not null or request_id != id or split.steps is not null as needs_key,
    joined::boolean as joined,
    trace_parts::bigint as trace_parts,
    coalesce(
        fault,
        split.fault,
        case
            when input is null or input = '[]' or regexp_full_match(input, '\s*') then 'it has no input'
            when year(moment) not between 1970 and 2999 then 'its timestamp is not between 1970 and 2999'
            when bad_number is not null
                then 'its ' || ['latency_ms', 'cost_usd', 'input_tokens', 'output_tokens'][bad_number] || if(
                    texts[bad_number] like '%?)',
                    ' could have decimals or thousands after its comma or point (save it without grouping)',
                    ' is not a number of 0 or more'
                )
        end
    ) as fault
from typed
-- A line that could not be read at all cannot be known to be unwanted.
where wanted or (fault is not null and (wanted is null or fault similar to '(it|the gzip|a quote) .*'))
