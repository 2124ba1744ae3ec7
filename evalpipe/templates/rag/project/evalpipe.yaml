# A support agent: a conversation goes in, and an answer comes out with the pages and the tool calls behind it.

logs:
  path: logs/*.jsonl              # generated conversations
  fields:
    input: messages               # chat messages, with earlier tool calls and their results
    reference: relevant_pages     # the ids of the pages that answer the last turn
  attributes:
    order_id: order_id

task_set:
  size: 240
  strata: [turn]                  # first or follow_up
  min_per_group: 50

checks:
  - valid_tool_calls: tools.json
  - tool_called: search_help
  - tool_called: {tool: look_up_order, arguments: {order: "{{ order_id }}"}}
    when: order_id is not null
    name: looks_up_the_order
  - not_tool_called: look_up_order
    when: order_id is null
    name: invents_no_order
  - tool_order: [look_up_order, search_help]
    when: order_id is not null
  - citations_in_context: {min: 1}
  - numbers_in_context
  - links_in_context
  - no_prompt_leak
  - no_truncation
  - no_refusal
  - no_pii

rubric:
  recall:                         # computed: a number from 0 to 1, with no anchors, no judge and no qualification
    question: What share of the relevant pages is among the first two retrieved?
    python: evalpipe.retrieval:recall_at_k
    options: {k: 2}
  rank:
    question: How near the top is the first relevant page?
    python: evalpipe.retrieval:reciprocal_rank
  resolved:
    question: Does the reply answer the customer's last question?
    anchors:
      "no": It is about another service, or an order that the customer named was not looked up.
      near: It is about the right service, and answers another question about it.
      "yes": It answers the question from the relevant page.

gate:
  baseline: v1
  require_qualified_judge: false  # there are no human labels here. Leave it on for a real release

systems:                          # made up: plain functions in place of a model
  v1: &agent
    python: app.agent:v1
    version: "1"
    prompt: prompt.txt            # these three are part of the system's identity
    tools: tools.json
    retrieval_snapshot: help_pages.json
  v2: {<<: *agent, python: "app.agent:v2", version: "2"}
  v3: {<<: *agent, python: "app.agent:v3", version: "3"}

judges:                           # made up too
  reader: {python: "app.judge:label"}
