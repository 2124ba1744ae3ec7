-- One row per request, as it was last revised.
with revised as (
    select * exclude (revision)
    from stored.traffic_revisions
    qualify revision = max(revision) over (partition by request_id)
)

from stored.traffic anti join revised using (request_id)
union all by name
from revised
