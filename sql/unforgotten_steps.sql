-- One row per step of `all_steps`. Every step of a row that continues an erased conversation `is_copy`, and so is not stored.
with marked as (
    select
        regexp_replace(request_id, '#\d+$', '') as row_id,
        has_tombstone as is_erased,
        step.place = min(step.place) over (partition by row_id) and step.user_turns = 1 as is_opening,
        step.last_words_chars as chars,
        input_digest,
        session_digest
    from all_steps
),

-- An opening of a word or two, or one that several new conversations share, does not tell whose conversation it is.
continuing as (
    select row_id
    from marked
    where is_erased
    qualify not (is_opening and (chars <= 16 or count(distinct session_digest) over (partition by input_digest) > 2))
)

select * replace (is_copy or regexp_replace(request_id, '#\d+$', '') in (from continuing) as is_copy)
from all_steps
