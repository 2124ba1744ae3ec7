-- One row per request that is recent, or lies in the window that the task set was drawn from.
select
    request_id, attributes, input_digest, input_chars, failed, file, line,
    "timestamp" >= getvariable('now_from') as is_recent,
    -- Whether it fell in the part of the week that recent traffic covers.
    (epoch_us(getvariable('now_to')) - epoch_us("timestamp")) % 604800000000
        <= epoch_us(getvariable('now_to')) - epoch_us(getvariable('now_from')) as is_alike,
    -- Where the logs name no session, repeats of an input within ten minutes are taken for one person's retries.
    coalesce(session_digest, xor(input_digest, epoch_ms("timestamp") // 600000)) as session
from traffic
where "timestamp" between getvariable('then_from') and getvariable('then_to')
    or "timestamp" between getvariable('now_from') and getvariable('now_to')
