-- One row per request with any number, as it was last read.
with revised as (
    from stored.request_metrics
    where revision > 0
    qualify revision = max(revision) over (partition by request_id)
)

from (from stored.request_metrics where revision = 0) anti join revised using (request_id)
union all
from revised
