-- One row per sampled input, in an order that no key decides, with a request that has it and some of its senders.
-- An input's chance grows with its requests.
with sampled as (
    select input_digest, ((md5_number($seed || ' ' || input_digest) >> 76)::double + 1) / count(*) as priority
    from readable
    group by input_digest
    order by priority, input_digest
    limit $size
),

numbered as (
    select
        request_id, input_digest, session_digest, file, line, priority,
        row_number() over (partition by input_digest order by file, line, request_id) - 1 as repeat
    from readable
    inner join sampled using (input_digest)
)

select
    arg_min(request_id, repeat) as request_id,
    list(distinct coalesce(session_digest::varchar, input_digest || ' ' || repeat // $retries))[:10] as people,
    arg_min(file, repeat) as file,
    arg_min(line, repeat) as line,
    input_digest
from numbered
group by input_digest, priority
order by priority, input_digest
