-- One row per version of the task set and request in its reserve. Its outputs and scores are in the schema `stored`.
select
    set_version, draw, item_id, request_id, stratum, place, is_follow_up, input, is_chat, context, reference,
    attributes, replaced, input_digest, session_digest, logged_values, tools, tool_results, media
from stored.reserve_items
semi join stored.task_sets using (set_version, draw)
