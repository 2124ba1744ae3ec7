# A message drafter: a short note goes in, and a JSON draft in the requested tone comes out.

logs:
  path: logs/*.jsonl              # generated traffic
  fields:                         # ours: a SQL expression over the log's. The rest have the same names
    id: request_id
    input: note
    output: draft
    session: session_id

privacy:
  names: [contact.full_name]      # becomes Contact-001 before anything is stored or sent

task_set:
  size: 400                       # three in ten are sealed until a release
  strata: [tone, language]
  min_per_group: 20               # so that a small language is not lost in the mean
  reserve: auto                   # further requests, judged only as far as a proof needs them

checks:                           # one failure blocks, and no judge is called
  - json_schema: schemas/draft.json
  - no_refusal
  - no_pii

rubric:                           # anchors go from worst to best
  tone:
    question: Are the greeting and the closing in the requested tone?
    anchors:
      broken: Neither the greeting nor the closing is in the requested tone.
      slips: Exactly one of the two is in the requested tone.
      held: Both are in the requested tone.
  details:
    question: Does the draft keep the note's dates, times, amounts, order numbers and contact details?
    anchors:
      lost: Two or more of them are missing.
      one_missing: Exactly one of them is missing.
      kept: None of them is missing.

systems:                          # made up: plain functions in place of a model
  v1: {python: "app.drafts:v1", version: "1"}
  v2: {python: "app.drafts:v2", version: "2"}
  v3: {python: "app.drafts:v3", version: "3"}
  v4: {python: "app.drafts:v4", version: "4"}

judges:                           # made up too
  reader: {python: "app.judge:label"}
  skimmer: {python: "app.judge:impressed_by_length"}

labels: labels/*.csv              # from two simulated raters. Yours come from people: `evalpipe labels export`

gate:
  baseline: v1
  judge: reader                   # its scores decide only where it is qualified against the labels
