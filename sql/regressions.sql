-- One row per pair of gated systems, judge, open item and dimension on which the candidate scored lower, worst first.
with gated as (
    select distinct set_version, candidate_id, baseline_id, judge_version from decisions
)

select
    gated.set_version, gated.candidate_id, gated.baseline_id, gated.judge_version, after.item_id, after.stratum,
    after.dimension, before.label as baseline_label, after.label, after.score - before.score as change, after.reason,
    items.input, was.output as baseline_output, outputs.output
from gated
inner join scores as after
    on (after.set_version, after.system_id, after.judge_version) = (gated.set_version, candidate_id, gated.judge_version)
inner join scores as before
    on (before.set_version, before.system_id, before.judge_version) = (gated.set_version, baseline_id, gated.judge_version)
    and (before.item_id, before.dimension) = (after.item_id, after.dimension)
inner join items on (items.set_version, items.item_id) = (gated.set_version, after.item_id)
inner join outputs on (outputs.system_id, outputs.item_id) = (candidate_id, after.item_id)
inner join outputs as was on (was.system_id, was.item_id) = (baseline_id, after.item_id)
where after.score < before.score
order by change, after.stratum, after.item_id
