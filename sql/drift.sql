-- One row per run of monitor and stratum of the set, or of recent traffic. A run that was cut short does not count.
select
    monitored_at, set_version, recent_until, stratum, represented, share_then, share_now, moved, content_share,
    content_interval, shifted, content_risen, content_fallen
from stored.drift
semi join stored.monitor_runs using (monitored_at)
