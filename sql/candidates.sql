-- For the inputs that come first in each stratum's priority sample: one row per request that could stand for the
-- input, each from another session. An input's priority is its number of requests over a uniform draw.
with pooled as (
    select stratum, input_digest, sum(requests)::bigint as requests
    from inputs
    inner join kinds using (kind)
    group by stratum, input_digest
),

foremost as (
    select
        stratum,
        unnest(max_by(input_digest, requests / uniform(input_digest), getvariable('depth'))) as input_digest
    from pooled
    left join shown_inputs on input_digest = digest
    group by stratum, digest is null
),

sessions as (
    select
        stratum, input_digest, request_id, member, session_digest, file, line, latency_ms, cost_usd,
        count(*) over (partition by stratum, input_digest) as requests,
        -- A step from an open conversation comes first, so that an input which has one is never sealed.
        uniform(request_id) + (session_digest in (select digest from sealed_side) is true)::int as luck
    from drawable
    inner join kinds using (kind)
    inner join foremost using (stratum, input_digest)
    qualify row_number() over (partition by stratum, input_digest, session_digest order by luck, request_id) = 1
)

select
    stratum, input_digest, requests, request_id, member, session_digest, file, line, latency_ms, cost_usd,
    requests / uniform(input_digest) as priority
from sessions
qualify row_number() over (partition by stratum, input_digest order by luck, request_id) <= 8
order by stratum, priority desc, input_digest, luck
