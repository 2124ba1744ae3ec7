-- One row per version of the task set, system, version of the checks, open item, repeat and check.
select set_version, system_id, checks_version, item_id, repeat, check_name, passed, detail, created_at
from stored.check_results
qualify row_number() over (partition by set_version, system_id, checks_version, item_id, repeat, check_name order by created_at) = 1
