-- One row per open item's request whose outcome was reported, as it was last read.
select request_id, positive, outcome_at, read_at
from stored.outcomes
where request_id in (select request_id from items where subset = 'rotating')
qualify row_number() over (partition by request_id order by read_at desc) = 1
