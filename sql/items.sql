-- One row per version of the task set and item. For a sealed item, the store holds only id, stratum and fingerprint.
-- The cases beside logs have a row for each state of their file, whose digest is the draw.
select
    set_version, draw, item_id, request_id, subset, stratum, weight, release_weight, input, is_chat, context,
    reference, attributes, replaced, since_version, input_digest, session_digest, band, logged_values, written_at,
    written_against, fingerprint, tools, tool_results, media, checks, pinned
from stored.items
where set_version = 'cases' or draw in (select draw from stored.task_sets)
