-- One row per conversation whose steps may be sealed. The steps of all the others may only be open.
-- Conversations take their side at random. But each keeps the side that it has had, and a few of those that hold each
-- kind of step are the last to be sealed, so that a rare tool is not hidden from every gate but a release.
with by_kind as (
    select distinct session_digest, kind from drawable
),

conversations as (
    select session_digest, uniform('side ' || min(request_id)) as luck from drawable group by session_digest
),

needed_open as (
    select session_digest
    from by_kind
    inner join conversations using (session_digest)
    qualify row_number() over (partition by kind order by luck desc) <= 3
),

unshown as (
    select
        *,
        session_digest in (select digest from once_sealed_sessions) as was_sealed,
        session_digest in (select session_digest from needed_open) as is_needed
    from conversations
    anti join shown_sessions on session_digest = digest
),

wanted as (
    select
        getvariable('sealed_fraction') as fraction,
        least(greatest(round(fraction * count(*)), sign(fraction)), count(*) - 1) as sealed
    from conversations
)

select session_digest
from unshown, wanted
qualify was_sealed or row_number() over (order by was_sealed desc, is_needed, luck) <= sealed
