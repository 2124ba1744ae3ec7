-- One row per stratum and input, with its band: 0 for a one-off, and 1, 2, 3, ... for 2, 4, 16, ... requests or more.
-- A one-off in a session of 16, 64, ... requests or more is in band -1, -2, ..., where a session gives only one item.
with placed as (
    select stratum, input_digest, session_digest from windowed inner join kinds using (kind)
),

long_sessions as (
    select stratum, session_digest, count(*) as length
    from placed
    where session_digest is not null and not getvariable('has_steps')
    group by stratum, session_digest
    having length >= 16
),

inputs as (
    select stratum, input_digest, count(*) as requests, min(session_digest) as session_digest
    from placed
    group by stratum, input_digest
)

select
    stratum,
    input_digest,
    requests,
    (case when requests > 1 then 1 + floor(log2(requests) / 2) else coalesce(1 - floor(log2(length) / 2), 0) end)::int
        as band,
    case when band < 0 then session_digest else input_digest end as source
from inputs
left join long_sessions using (stratum, session_digest)
