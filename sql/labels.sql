-- One row per source, labelled output, dimension and rater: a label file as it was last read, or the labelling page.
with last_readings as (
    select arg_max(reading, read_at) as reading from stored.label_files group by file
),

in_force as (
    select id, system, item_id, system_id, dimension, wording, rater, label
    from stored.page_answers
    where event = 'given' and answer not in (select answer from stored.page_answers where event = 'undone')
    qualify row_number() over (partition by item_id, system_id, wording, rater order by recorded_at desc, answer desc) = 1
)

select reading, file, line, id, system, round, item_id, system_id, dimension, wording, rater, label
from stored.labels
inner join last_readings using (reading)
union all
select null, null, null, id, system, '', item_id, system_id, dimension, wording, rater, label
from in_force
where label is not null
