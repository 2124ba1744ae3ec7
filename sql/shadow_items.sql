-- One row per look's sample and request. A draw that was cut short before its look was on record does not count.
select
    sample, item_id, request_id, stratum, weight, input, context, reference, attributes, replaced, input_digest,
    session_digest, tools, tool_results, media
from stored.shadow_items
semi join stored.shadow_looks using (sample)
