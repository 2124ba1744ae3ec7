-- One row per item in `asked`, with its request's variant. If the traffic no longer holds that request, the item is
-- taken for the commonest variant of its input.
with own as (
    select request_id, input_digest, variant_of(input_digest, attributes, content_digest) as variant
    from traffic
    semi join asked using (request_id, input_digest)
),

commonest as (
    select input_digest, member, first(variant order by requests desc, first_request) as variant
    from variants
    semi join asked using (input_digest)
    inner join (select distinct kind, member from combinations) using (kind)
    group by input_digest, member
)

select item_id, coalesce(own.variant, commonest.variant, asked.input_digest, 0) as variant
from asked
left join own using (request_id, input_digest)
left join commonest on commonest.input_digest = asked.input_digest and commonest.member = asked.member
