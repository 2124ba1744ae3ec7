-- One row per source, labelled output, dimension and rater: a label file as it was last read, or the labelling page.
with last_readings as (
    select arg_max(reading, read_at) as reading from stored.label_files group by file
),

events as (
    select *, lower(nfc_normalize(rater)) as person, event = 'final' as is_final from stored.page_answers
),

-- The first answer to become final stands, or else the last that was not undone.
in_force as (
    select id, system, item_id, system_id, dimension, wording, rater, label, person, is_final, overrules
    from events
    where is_final or (event = 'given' and answer not in (select answer from events where event = 'undone'))
    qualify row_number() over (
        partition by item_id, system_id, wording, person
        order by if(is_final, recorded_at, null) asc nulls last, recorded_at desc, answer desc
    ) = 1
)

select reading, file, line, id, system, round, item_id, system_id, dimension, wording, rater, label
from stored.labels as filed
inner join last_readings using (reading)
where not exists (
    from in_force as page
    where page.item_id = filed.item_id and page.system_id = filed.system_id and page.wording = filed.wording
        and page.person = lower(nfc_normalize(filed.rater))
        and page.label is distinct from filed.label and (page.is_final or page.overrules = filed.label)
)
union all
select null, null, null, id, system, '', item_id, system_id, dimension, wording, rater, label
from in_force
where label is not null
