-- One row per line that was set aside when its log was last read.
select file, line, reason, ingested_at
from stored.rejections
semi join (select file, max(ingested_at) as ingested_at from stored.log_files group by file) using (file, ingested_at)
