-- One row per stratum and variant, with its band: 0 for a one-off, and 1, 2, 3, ... for 2, 4, 16, ... requests or more.
-- A one-off in a session of 16, 64, ... requests or more is in band -1, -2, ..., where a session gives only one item.
with placed as (
    select stratum, variant, session_digest from windowed inner join kinds using (kind)
),

long_sessions as (
    select stratum, session_digest, count(*) as length
    from placed
    where session_digest is not null and not getvariable('has_steps')
    group by stratum, session_digest
    having length >= 16
),

variants as (
    select stratum, variant, count(*) as requests, min(session_digest) as session_digest
    from placed
    group by stratum, variant
)

select
    stratum,
    variant,
    requests,
    (case when requests > 1 then 1 + floor(log2(requests) / 2) else coalesce(1 - floor(log2(length) / 2), 0) end)::int
        as band,
    case when band < 0 then session_digest else variant end as source
from variants
left join long_sessions using (stratum, session_digest)
