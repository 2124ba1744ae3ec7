-- One row per run of monitor, system, stratum and metric. A run that was cut short does not count.
select monitored_at, system, stratum, metric, value, low, high, requests, pending, unknown
from stored.online_metrics
semi join stored.monitor_runs using (monitored_at)
