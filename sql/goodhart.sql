-- One row per run of monitor and dimension. A run that was cut short does not count.
select
    monitored_at, dimension, metric, status, releases, since, offline, offline_interval, online, online_interval, slope,
    slope_interval, correlation, correlation_interval
from stored.goodhart
semi join stored.monitor_runs using (monitored_at)
