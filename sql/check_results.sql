-- One row per version of the task set, system, version of the checks, open or reserve item, repeat, output and check.
-- An item and repeat has two outputs only where two machines ran the system at once.
select set_version, system_id, checks_version, item_id, repeat, check_name, passed, detail, created_at, output_digest
from stored.check_results
qualify row_number() over (partition by set_version, system_id, checks_version, item_id, repeat, check_name, output_digest order by created_at) = 1
