"""Generates card payments, and the chargebacks that had come in by the last day."""

import random
from datetime import UTC, datetime, timedelta

_PAYMENTS = 20_000
_DAYS = 150
_START = datetime(2025, 1, 1, tzinfo=UTC)


def generate_payments() -> dict[str, str]:
    rng, end = random.Random(0), _START + timedelta(days=_DAYS)
    payments = ["payment_id,timestamp,channel,amount,account_days,new_device\n"]
    chargebacks = ["id,charged_back_at\n"]
    for number in range(_PAYMENTS):
        paid_at, fraud = _START + (end - _START) * number / _PAYMENTS, rng.random() < 0.01
        channel = "app" if rng.random() < 0.3 else "web"
        amount, days = rng.lognormvariate(3.5 + fraud, 1), int(rng.lognormvariate(6 - 2 * fraud, 1))
        new_device = rng.random() < (0.8 if fraud else 0.05)
        payments.append(f"p{number:05},{paid_at:%Y-%m-%dT%H:%M},{channel},{amount:.2f},{days},{int(new_device)}\n")
        if fraud and (charged_back_at := paid_at + timedelta(days=rng.uniform(10, 30))) < end:
            chargebacks.append(f"p{number:05},{charged_back_at:%Y-%m-%dT%H:%M}\n")
    return {"logs/payments.csv": "".join(payments), "outcomes/chargebacks.csv": "".join(chargebacks)}
