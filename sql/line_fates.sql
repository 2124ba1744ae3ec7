-- One row per readable log line: its request is `new`, a `duplicate`, or a `clash` with another of the same id.
with repeated as (
    select request_id, arg_min({'file': file, 'line': line, 'input': input_digest}, (file, line)) as first
    from logged_requests
    where request_id in (select request_id from logged_requests group by request_id having count(*) > 1)
    group by request_id
)

select
    logged_requests.*,
    case
        when logged_requests.input_digest != coalesce(traffic.input_digest, first.input) then 'clash'
        when traffic.request_id is not null then 'duplicate'
        when (logged_requests.file, logged_requests.line) != (first.file, first.line) and first is not null
            then 'duplicate'
        else 'new'
    end as fate
from logged_requests
left join repeated using (request_id)
left join traffic using (request_id)
