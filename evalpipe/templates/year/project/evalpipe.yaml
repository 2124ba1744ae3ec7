# A shop's support desk: a customer's two questions go in, and a reply for an agent to send comes out.

logs:
  path: logs/*.parquet            # generated traffic. Its `system` column names the version that served
  fields:
    input: message
    output: reply
  join: outcomes/*.csv            # what the agent did with each reply, by id

task_set:
  size: 300
  strata: [language]

rubric:                           # anchors go from worst to best
  answers:
    question: Does the reply answer the customer's two questions?
    anchors:
      neither: It answers neither of them.
      one: It answers exactly one of them.
      both: It answers both of them.
    worst: neither                # v1 answers only about half of the questions
  warmth:
    question: Does the reply thank the customer, show sympathy and wish them well?
    anchors:
      cold: It does none of the three.
      polite: It does one of the three.
      friendly: It does two of the three.
      warm: It does all three.
    worst: cold                   # most replies start out cold, which would look like anchors in the wrong order

systems:                          # made up: plain functions in place of a model, one for each month
  v1: {python: "app.replies:v1", version: "1"}
  v2: {python: "app.replies:v2", version: "2"}
  v3: {python: "app.replies:v3", version: "3"}
  v4: {python: "app.replies:v4", version: "4"}
  v5: {python: "app.replies:v5", version: "5"}
  v6: {python: "app.replies:v6", version: "6"}
  v7: {python: "app.replies:v7", version: "7"}
  v8: {python: "app.replies:v8", version: "8"}
  v9: {python: "app.replies:v9", version: "9"}
  v10: {python: "app.replies:v10", version: "10"}
  v11: {python: "app.replies:v11", version: "11"}
  v12: {python: "app.replies:v12", version: "12"}

judges:                           # made up too
  reader: {python: "app.judge:label"}

labels: labels/*.csv              # from two simulated raters. Yours come from people: `evalpipe labels export`

monitor:                          # every threshold is left at its default
  accepted: action = 'sent'
  escalated: action = 'escalated'
  split: 0.5                      # a release serves half of the sessions, and the one before it the rest
  gateway_counts: gateway/*.csv
