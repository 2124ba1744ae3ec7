"""Generates accounts, each looked at 30 days before its renewal, and what became of them."""

import random
from datetime import date, timedelta

_ACCOUNTS = 10_000
_DAYS = 120
_START = date(2025, 1, 1)


def generate_accounts() -> dict[str, str]:
    rng, end = random.Random(0), _START + timedelta(days=_DAYS)
    accounts = ["id,timestamp,idle_days,tickets,minutes_used\n"]
    renewals, later = (["id,churned,decided_on\n"] for _ in range(2))
    for number in range(_ACCOUNTS):
        day, churned = _START + timedelta(days=_DAYS * number // _ACCOUNTS), rng.random() < 0.01
        idle_days = rng.randint(14, 60) if rng.random() < (0.9 if churned else 0.025) else rng.randint(0, 13)
        tickets = rng.randint(2, 5) if rng.random() < (0.85 if churned else 0.1) else rng.randint(0, 1)
        accounts.append(f"a{number:05},{day},{idle_days},{tickets},{rng.randint(10, 9000)}\n")
        decided_on = day + timedelta(days=30)
        (renewals if decided_on <= end else later).append(f"a{number:05},{str(churned).lower()},{decided_on}\n")
    files = {"logs/accounts.csv": accounts, "outcomes/renewals.csv": renewals, "next_month.csv": later}
    return {f"churn/{path}": "".join(lines) for path, lines in files.items()}
