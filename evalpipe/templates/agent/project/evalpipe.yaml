# An agent: a conversation goes in, and a whole turn comes out. Its tool calls are answered from the log.

logs:
  path: logs/*.jsonl              # generated conversations
  fields:
    input: messages
    output: turn                  # the assistant's messages and the tools' results. A system gets only those it calls for
    reference: turn               # the calls that same_tool_calls expects
    tools: tools                  # the definitions that the model was offered

task_set:
  size: 160
  strata: [channel]               # systems are shown their strata, so use only what a request carries
  min_per_group: 15

checks:
  - valid_tool_calls              # against the logged definitions
  - tool_before: {tool: find_order, before: [refund_order, change_address]}
  - no_repeated_call
  - numbers_in_context            # the results that the system got count as its sources
  - no_pii

rubric:
  same_calls: {check: same_tool_calls}

systems:                          # made up: plain functions in place of a model
  v1: {python: "app.agent:v1", version: "1"}
  v2: {python: "app.agent:v2", version: "2"}
  v3: {python: "app.agent:v3", version: "3"}
  # For a real model, evalpipe runs the loop: {model: PROVIDER/NAME, prompt: FILE, max_tool_rounds: 5}

gate:
  baseline: v1
