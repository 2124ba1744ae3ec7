-- One row per step of each readable log line, with the id REQUEST#N and its conversation as its session.
-- A log may hold a conversation as many requests, each with the earlier ones as its history. Such rows are one
-- conversation, and a step that another of them or `stored_steps` already has `is_copy`.
with steps as (
    select
        * exclude (steps),
        len(steps) as length,
        len(list_filter(steps, lambda step: not step.is_history)) = 1 as has_one_answer,
        unnest(steps) as step,
        generate_subscripts(steps, 1) = len(steps) as is_last
    from logged_requests
),

endings as (
    select step.input_digest as digest, count(distinct request_id) as requests, min(request_id) as request_id
    from steps
    where is_last
    group by all
),

onward as (
    select step.input_digest as digest, arg_max(request_id, (length, request_id)) as longest
    from steps
    where not is_last
    group by all
),

-- An input that many requests end on, such as a greeting, does not tell which of them a later request continues.
continued as (
    select request_id, longest from endings inner join onward using (digest) where requests = 1
),

placed as (
    select steps.*, coalesce(longest, request_id) as conversation from steps left join continued using (request_id)
),

known as (
    select
        input_digest as digest,
        min(request_id) as stored_id,
        min(session_digest) as stored_session
    from stored_steps
    where input_digest in (select step.input_digest from steps)
    group by all
    having count(*) = 1
),

resumed as (
    select conversation, arg_max(stored_session, step.place) as stored_session, max(step.place) as stored_up_to
    from placed
    inner join known on step.input_digest = digest
    where step.is_history or stored_id = request_id || '#' || step.place
    group by all
),

-- Each request that no other continues stands for a conversation. Its history counts where the requests that end on
-- that input are fewer than the conversations that pass through it.
uncontinued as (
    select request_id from steps anti join onward on step.input_digest = digest where is_last
),

histories as (
    select distinct request_id, step.input_digest as digest
    from placed
    semi join uncontinued using (request_id)
    left join resumed using (conversation)
    where step.is_history and step.place > coalesce(stored_up_to, -1)
),

uncopied as (
    select histories.request_id, digest
    from histories
    left join endings using (digest)
    qualify row_number() over (partition by digest order by histories.request_id) > coalesce(requests, 0)
)

select
    placed.request_id || '#' || step.place as request_id,
    "timestamp",
    attribute_values,
    step,
    step.input_digest,
    step.input_chars,
    step.output_chars,
    failed and is_last as failed,
    -- What a row took and cost is a step's only if the row holds no other answer.
    if(has_one_answer and is_last, latency_ms, null) as latency_ms,
    if(has_one_answer and is_last, cost_usd, null) as cost_usd,
    if(has_one_answer and is_last, input_tokens, null) as input_tokens,
    if(has_one_answer and is_last, output_tokens, null) as output_tokens,
    coalesce(
        session_digest,
        stored_session,
        (md5_number(getvariable('session_key') || ' conversation ' || conversation) >> 65)::bigint
    ) as session_digest,
    joined,
    trace_parts,
    content_digest,
    measures,
    file,
    line,
    step.is_history and uncopied.digest is null as is_copy
from placed
left join resumed using (conversation)
left join uncopied on uncopied.request_id = placed.request_id and uncopied.digest = step.input_digest
