# A copywriter: a restaurant's offer goes in, and a few lines that promote it come out.

logs:
  path: logs/*.jsonl              # generated traffic
  fields:
    input: brief
    output: text
  join: outcomes/*.csv            # what came of each text, by id. Only served texts have clicks, so no gate rests on them

task_set:
  size: 160
  strata: [placement]

checks:
  - length: {max: 240}
  - numbers_in_context

rubric:                           # anchors go from worst to best
  offer:
    question: Does the text give the offer's price and its day?
    anchors:
      neither: It gives neither the price nor the day.
      one: It gives exactly one of the two.
      both: It gives the price and the day.
  atmosphere:
    question: Does the text have atmosphere?
    anchors:
      flat: Dull.
      some: Fairly evocative.
      rich: Very evocative.

systems:                          # made up: plain functions in place of a model
  v1: {python: "app.writer:v1", version: "1"}
  v2: {python: "app.writer:v2", version: "2"}

judges:                           # made up too
  reader: {python: "app.judge:label"}

labels: labels/*.csv              # from two simulated raters. Yours come from people: `evalpipe labels export`

gate:
  baseline: v1

monitor:
  metrics:
    click_rate: clicked           # a column of logs.join
  wait_days: 1                    # a text's click is pending until then
  split: 0.5
