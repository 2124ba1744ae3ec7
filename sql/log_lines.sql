-- One row per line of a log that `where` lets through, with no text. `fault` says why a line is no request.
with spelled as (
    select
        * replace (nullif(trim(id), '') as id, nullif(trim(session), '') as session),
        nullif(trim("timestamp"), '') as time_text,
        nullif(trim(latency_ms), '') as latency_text,
        nullif(trim(cost_usd), '') as cost_text
    from mapped_rows
),

typed as (
    select
        *,
        try_cast(latency_text as double) as latency,
        try_cast(cost_text as double) as cost,
        try_cast(time_text as double) as epoch,
        case
            -- An epoch number's size gives its unit, for any date from 1973 on.
            when epoch >= 1e17 then try(to_timestamp(epoch / 1e9))
            when epoch >= 1e14 then to_timestamp(epoch / 1e6)
            when epoch >= 1e11 then to_timestamp(epoch / 1e3)
            when epoch between 19000101 and 29991231 then try_strptime(time_text, '%Y%m%d')::timestamptz
            when epoch is not null then try(to_timestamp(epoch))
            else try_cast(time_text as timestamptz)
        end as moment
    from spelled
)

select
    file,
    line,
    id,
    case when id is null then (md5_number(content) >> 65)::bigint end as row_digest,
    moment as "timestamp",
    attribute_values,
    (md5_number(input) >> 65)::bigint as input_digest,
    length(input) as input_chars,
    length(output) as output_chars,
    is_error(error) as failed,
    latency as latency_ms,
    cost as cost_usd,
    (md5_number(getvariable('session_key') || session) >> 65)::bigint as session_digest,
    session is not null as has_session,
    coalesce(
        fault,
        case
            when input is null or input = '[]' or regexp_full_match(input, '\s*') then 'it has no input'
            when time_text is not null and not coalesce(year(moment) between 1970 and 9999, false)
                then 'its timestamp is neither an ISO 8601 date nor an epoch number'
            when latency_text is not null and not coalesce(isfinite(latency) and latency >= 0, false)
                then 'its latency_ms is not a number of 0 or more'
            when cost_text is not null and not coalesce(isfinite(cost) and cost >= 0, false)
                then 'its cost_usd is not a number of 0 or more'
        end
    ) as fault
from typed
where fault is not null or wanted
