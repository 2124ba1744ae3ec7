-- One row per period and part of the mix, with the sums over sessions that its share's variance is made of.
with visits as materialized (
    select is_recent, session, part, count(*)::integer as requests
    from compared
    group by is_recent, session, part
),

-- Most sessions keep to one part.
mixed as (
    select is_recent, session, sum(requests) as in_all
    from visits
    group by is_recent, session
    having count(*) > 1
)

select
    is_recent, part,
    sum(requests)::double as requests,
    sum(requests::double * requests) as squares,
    sum(requests::double * coalesce(in_all, requests)) as products
from visits left join mixed using (is_recent, session)
group by is_recent, part
