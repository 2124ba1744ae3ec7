-- For the variants that come first in each stratum's priority sample: one row per request that could stand for the
-- variant, each from another session. A variant's priority is its number of requests over a uniform draw.
with pooled as (
    select stratum, input_digest, variant, sum(requests)::bigint as requests, min(first_request) as first_request
    from variants
    inner join kinds using (kind)
    group by stratum, input_digest, variant
),

-- A variant's number differs from one installation to the next, so the draw is seeded by an input or a request's id.
varied as (
    select stratum, input_digest, min(first_request) as first_of_input
    from pooled
    group by stratum, input_digest
    having count(*) > 1
),

prioritised as (
    select
        pooled.*,
        requests / uniform(if(first_request > first_of_input, 'variant ' || first_request, input_digest::varchar))
            as priority
    from pooled
    left join varied using (stratum, input_digest)
),

foremost as (
    select
        stratum,
        unnest(max_by({'variant': variant, 'priority': priority}, priority, getvariable('depth')), max_depth := 2)
    from prioritised
    left join shown_inputs on input_digest = digest
    group by stratum, digest is null
),

sessions as (
    select
        stratum, variant, input_digest, request_id, member, session_digest, file, line, latency_ms, cost_usd, priority,
        count(*) over (partition by stratum, variant) as requests,
        -- A step from an open conversation comes first, so that an input which has one is never sealed.
        uniform(request_id) + (session_digest in (select digest from sealed_side) is true)::int as luck
    from drawable
    inner join kinds using (kind)
    inner join foremost using (stratum, variant)
    qualify row_number() over (partition by stratum, variant, session_digest order by luck, request_id) = 1
)

select stratum, variant, input_digest, requests, request_id, member, session_digest, file, line, latency_ms, cost_usd
from sessions
qualify row_number() over (partition by stratum, variant order by luck, request_id) <= 8
order by stratum, priority desc, input_digest, variant, luck
