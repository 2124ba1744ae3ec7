-- One row per request in the window. A request with no timestamp is always in it.
-- The newest request is looked for near the bulk of them, so that one wrong clock does not empty the window.
with bulk as (
    select quantile_disc(epoch("timestamp"), 0.99) + getvariable('window_s') as horizon from traffic
),

newest as (
    select max(epoch("timestamp")) as at_s from traffic, bulk where epoch("timestamp") <= horizon
)

select
    request_id, attributes, input_digest, input_chars, output_chars, failed, latency_ms, cost_usd, session_digest,
    content_digest, file, line, "timestamp", at_s as newest_s
from traffic, newest
where "timestamp" is null or epoch("timestamp") >= at_s - getvariable('window_s')
