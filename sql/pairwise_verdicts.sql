-- One row per judge, open item, dimension and order of two outputs. A verdict outranks the missing ones before it.
select
    set_version, judge, judge_version, item_id, dimension, first_id, second_id, padded, choice,
    case when padded is null then case choice when 'first' then first_id when 'second' then second_id end end
        as winner_id,
    reason, reply, cost_usd, judgment_key, created_at
from stored.pairwise_verdicts
qualify row_number() over (
    partition by judge, judgment_key, item_id, first_id, second_id
    order by choice is null, case when choice is not null then created_at end, created_at desc
) = 1
