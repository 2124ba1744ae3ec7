-- One row per run of monitor, shipped release and dimension. A run that was cut short does not count.
select monitored_at, tag, served_as, dimension, offline, offline_error, metric, online, online_error, lengthening
from stored.release_changes
semi join stored.monitor_runs using (monitored_at)
