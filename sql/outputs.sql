-- One row per system, open or shadow item and repeat: the first output that was stored.
-- A passing fault, such as a 503, gives way to the output of the run that asked again.
select system_id, item_id, repeat, output, context, tool_calls, error, latency_ms, cost_usd, usage, finish_reason, leaks, created_at, secrets, rerun,
    trajectory, unlogged_calls, served_model
from stored.outputs
where item_id in (select item_id from items where subset != 'sealed' union all select item_id from stored.shadow_items)
    and repeat <= 1000 -- Higher numbers are the tries that confirm a fall.
qualify row_number() over (partition by system_id, item_id, repeat order by coalesce(rerun, 0) desc, created_at) = 1
