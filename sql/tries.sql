-- One row per system, judge, open or reserve item, dimension and try: the further outputs that confirm or clear a fall.
-- A system that cannot be called has no output here, as its one stored output was judged again.
select
    scores.set_version, scores.system_id, judge_version, scores.item_id, dimension, scores.repeat - 1000 as try,
    output, label, score, reason
from stored.scores
left join stored.outputs using (system_id, item_id, repeat)
where scores.repeat > 1000
qualify row_number() over (
    partition by scores.set_version, scores.system_id, judge_version, scores.item_id, dimension, scores.repeat
    order by score is null, scores.created_at, coalesce(outputs.rerun, 0) desc, outputs.created_at
) = 1
