-- One row per system, open or shadow item and repeat: the first output that was stored.
select system_id, item_id, repeat, output, context, tool_calls, error, latency_ms, cost_usd, usage, finish_reason, leaks, created_at, secrets
from stored.outputs
where item_id in (select item_id from items where subset != 'sealed' union all select item_id from stored.shadow_items)
    and repeat <= 1000 -- Higher numbers are the tries that confirm a fall.
qualify row_number() over (partition by system_id, item_id, repeat order by created_at) = 1
