-- One row per label file, labelled output, dimension and rater, as the file was when it was last read.
with last_readings as (
    select arg_max(reading, read_at) as reading from stored.label_files group by file
)

select reading, file, line, id, system, round, item_id, system_id, dimension, wording, rater, label
from stored.labels
inner join last_readings using (reading)
