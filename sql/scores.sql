-- One row per version of the task set or shadow sample, system, judge, open item, repeat and dimension, with the system tuple beside it.
-- A label outranks the missing judgments that came before it.
with tuples as (
    select distinct on (system_id)
        system_id, name as system, model, prompt, retrieval_snapshot, tools, decoding, post_processing
    from stored.systems
    order by first_run_at
),

weighted as (
    select set_version, item_id, stratum, weight from items
    union all
    select sample, item_id, stratum, weight from stored.shadow_items
)

select
    set_version, system_id, judge_version, item_id, repeat, dimension, label, score, reason, reply, cost_usd, judgment_key,
    created_at, stratum, weight, system, model, prompt, retrieval_snapshot, tools, decoding, post_processing, judge_model
from stored.scores
inner join weighted using (set_version, item_id)
left join tuples using (system_id)
where repeat <= 1000 -- Higher numbers are the tries that confirm a fall.
qualify row_number() over (
    partition by set_version, system_id, judge_version, item_id, repeat, dimension
    order by score is null, case when score is not null then created_at end, created_at desc
) = 1
