-- For the inputs that come first in each stratum's priority sample: one row per request that could stand for the
-- input, each from another session. An input's priority is its number of requests over a uniform draw.
with inputs as (
    select stratum, input_digest, count(*) as requests
    from drawable
    inner join members using (member)
    group by stratum, input_digest
),

foremost as (
    select
        stratum,
        unnest(max_by(
            {'input_digest': input_digest, 'requests': requests},
            (requests / uniform(input_digest), input_digest),
            getvariable('depth')
        )) as input
    from inputs
    group by stratum
),

sessions as (
    select foremost.stratum, input.requests, drawable.*, uniform(request_id) as luck
    from drawable
    inner join members using (member)
    inner join foremost on members.stratum = foremost.stratum and drawable.input_digest = input.input_digest
    qualify row_number() over (
        partition by foremost.stratum, drawable.input_digest, session_digest order by luck, request_id
    ) = 1
)

select
    stratum, input_digest, requests, request_id, member, session_digest, file, line, latency_ms, cost_usd,
    requests / uniform(input_digest) as priority
from sessions
qualify row_number() over (partition by stratum, input_digest order by luck, request_id) <= 8
order by stratum, priority desc, input_digest, luck
