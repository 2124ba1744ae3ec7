-- One row per readable log line: its request is `new`, a `duplicate`, or a `clash` with another of the same id.
-- A duplicate is `revisable` if it may say more than `traffic` does: a trace that has lost no part, or a joined row.
with repeated as (
    select request_id, arg_min({'file': file, 'line': line, 'input': input_digest}, (file, line)) as first
    from logged_requests
    -- A hash takes a fraction of an id's memory, and one that two ids share does no harm here.
    where hash(request_id) in (select hash(request_id) from logged_requests group by all having count(*) > 1)
    group by request_id
),

compared as (
    select
        logged_requests.*,
        traffic.request_id is not null as known,
        first is not null and (logged_requests.file, logged_requests.line) != (first.file, first.line) as repeats,
        logged_requests.input_digest != first.input as unlike_first,
        logged_requests.input_digest != traffic.input_digest as unlike_known,
        sign(logged_requests.trace_parts - traffic.trace_parts) as growth
    from logged_requests
    left join repeated using (request_id)
    left join traffic using (request_id)
)

select
    * exclude (known, repeats, unlike_first, unlike_known, growth),
    case
        -- A trace's input may change when its outermost span arrives, which is the last to end.
        when if(known, unlike_known and coalesce(growth, 0) = 0, unlike_first) then 'clash'
        when known or repeats or is_copy then 'duplicate'
        else 'new'
    end as fate,
    fate = 'duplicate' and known and not repeats and coalesce(growth >= 0, joined) as revisable
from compared
