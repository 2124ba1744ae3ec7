# A churn classifier: an account goes in 30 days before its renewal, and "churn" or "stay" comes out.
# Move next_month.csv into outcomes/ and gate again: the pending items then count, and no system is called.

logs:
  path: logs/*.csv                # generated accounts
  fields:
    input: json_object('idle_days', idle_days, 'tickets', tickets, 'minutes_used', minutes_used)
  attributes:
    usage: case when idle_days >= 14 then 'idle' else 'active' end
  join: outcomes/*.csv            # every account gets a row, by id

predictions:
  outcome: churned
  outcome_at: decided_on
  wait_days: 30
  classes: {positive: churn, negative: stay}
  costs: {miss: 120, false_alarm: 20}

task_set:
  size: 600
  strata: [usage]
  oversample: {usage=idle: 30}    # where most churn is, which is known before any outcome
  window_days: 120

systems:                          # made up: plain functions in place of a model
  v1: {python: "retention:v1", version: "1"}
  v2: {python: "retention:v2", version: "2"}

gate:
  baseline: v1
