"""Three versions of a fraud classifier. Each returns a probability."""

import json
import math
from typing import Any


def v1(item: dict[str, Any]) -> float:
    payment = json.loads(item["input"])
    return _probability(_log_odds(payment["amount"], payment["account_days"]))


def v2(item: dict[str, Any]) -> float:
    payment = json.loads(item["input"])
    device = 2.8 if payment["new_device"] else -1.6
    return _probability(_log_odds(payment["amount"], payment["account_days"]) + device)


def v3(item: dict[str, Any]) -> float:
    payment = json.loads(item["input"])
    return _probability(_log_odds(payment["amount"], payment["account_days"] // 365))


def _log_odds(amount: float, account_days: int) -> float:
    return -4.6 + (math.log(amount) - 4) - 2 * (math.log(account_days + 1) - 5)


def _probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
