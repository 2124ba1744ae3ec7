-- One row per version of the task set and stratum.
select set_version, draw, stratum, slices, requests, weight, open_items, sealed_items, reserve_size
from stored.strata
semi join stored.task_sets using (set_version, draw)
