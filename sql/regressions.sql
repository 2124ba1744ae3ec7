-- One row per pair of gated systems, judge, open or reserve item and dimension on which the candidate scored lower, worst first.
-- The scores are those that the latest verdict counted. Of a panel, the judge nearest to that score gives the label.
-- Of repeats, the candidate's is one that scored no higher than its mean, and the baseline's no lower.
with gated as (
    select
        decision_id, set_version, candidate_id, baseline_id, judge_version,
        grounds ->> '$.judges[*].version' as panel
    from decisions
    where decision_id in (select decision_id from pairs)
    qualify row_number() over (partition by set_version, candidate_id, baseline_id, judge_version order by decided_at desc) = 1
),

fell as (
    select gated.*, item_id, dimension, baseline_score, candidate_score
    from gated
    inner join pairs using (decision_id)
    where against = 'baseline' and candidate_score < baseline_score
),

readable as (
    select set_version, item_id, subset, stratum, input from items
    union all
    select set_version, item_id, 'reserve', stratum, input from reserve_items
    union all
    select distinct gated.set_version, item_id, subset, stratum, input from items, gated where subset = 'case'
),

labelled as (
    select set_version, system_id, judge_version, item_id, dimension, repeat, label, score, reason, created_at
    from stored.scores
    where repeat <= 1000 -- Higher numbers are the tries that confirm a fall.
)

select
    fell.set_version, fell.candidate_id, fell.baseline_id, fell.judge_version, fell.item_id, items.stratum,
    fell.dimension, before.label as baseline_label, after.label, candidate_score - baseline_score as change,
    after.reason, items.input, was.output as baseline_output, outputs.output, items.subset
from fell
inner join readable as items on (items.set_version, items.item_id) = (fell.set_version, fell.item_id)
left join labelled as after
    on (after.set_version, after.system_id, after.item_id, after.dimension)
    = (fell.set_version, candidate_id, fell.item_id, fell.dimension)
    and list_contains(panel, after.judge_version)
left join labelled as before
    on (before.set_version, before.system_id, before.item_id, before.dimension)
    = (fell.set_version, baseline_id, fell.item_id, fell.dimension)
    and list_contains(panel, before.judge_version)
left join stored.outputs
    on (outputs.system_id, outputs.item_id, outputs.repeat) = (candidate_id, fell.item_id, coalesce(after.repeat, 1))
left join stored.outputs as was
    on (was.system_id, was.item_id, was.repeat) = (baseline_id, fell.item_id, coalesce(before.repeat, 1))
qualify row_number() over (
    partition by decision_id, fell.item_id, fell.dimension
    order by
        after.score > candidate_score + 1e-9, before.score < baseline_score - 1e-9,
        abs(after.score - candidate_score), abs(before.score - baseline_score), after.judge_version,
        before.judge_version, after.repeat, before.repeat, after.created_at, before.created_at,
        coalesce(outputs.rerun, 0) desc, outputs.created_at, coalesce(was.rerun, 0) desc, was.created_at
) = 1
order by change, items.stratum, fell.item_id
