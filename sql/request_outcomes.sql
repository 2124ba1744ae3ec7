-- One row per request, with its outcome. Age alone makes a request mature: positives arrive first, so counting those
-- that came early would make them look commoner than they are. Age is measured to the last moment that the outcomes
-- themselves vouch for, and not to today, since an export that has stopped would turn every request negative.
with requests as (
    select request_id, requested_at, positive, outcome_at, reported.request_id is not null as is_reported
    from request_times
    left join reported using (request_id)
),

horizon as (
    select max(moment) as known_until
    from (select unnest([requested_at, outcome_at]) as moment from requests where is_reported)
    where moment <= now()
)

select
    request_id,
    requested_at,
    is_reported,
    known_until,
    case
        when getvariable('wait_s') > 0 and requested_at is null then 'unknown'
        when (getvariable('wait_s') > 0 or not is_reported)
            and epoch(requested_at) + getvariable('wait_s') > coalesce(epoch(known_until), 0) then 'pending'
        when if(is_reported, positive, getvariable('positive_if_absent')::boolean) then 'positive'
        when not if(is_reported, positive, getvariable('positive_if_absent')::boolean) then 'negative'
        else 'unknown'
    end as outcome
from requests, horizon
