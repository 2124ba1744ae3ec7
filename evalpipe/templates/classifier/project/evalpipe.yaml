# A fraud classifier: a payment goes in, and the probability that it is fraud comes out.

logs:
  path: logs/*.csv                # generated payments
  fields:
    id: payment_id
    input: json_object('amount', amount, 'account_days', account_days, 'new_device', new_device)
  join: outcomes/*.csv            # chargebacks, by id. A good payment never gets a row

predictions:
  outcome: charged_back_at is not null
  outcome_at: charged_back_at     # the newest tells how far the chargebacks are known
  wait_days: 30                   # a younger payment is pending, with or without a chargeback
  costs: {miss: 150, false_alarm: 3}

task_set:
  size: 700
  strata: [channel, outcome]      # no system is shown the outcome
  oversample: {outcome=positive: 35}
  window_days: 120

systems:                          # made up: plain functions in place of a model
  v1: {python: "app.fraud:v1", version: "1"}
  v2: {python: "app.fraud:v2", version: "2"}
  v3: {python: "app.fraud:v3", version: "3"}

gate:
  baseline: v1
