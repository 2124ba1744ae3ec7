"""Two versions of a churn classifier. Each returns a class."""

import json
from typing import Any


def v1(item: dict[str, Any]) -> str:
    return "churn" if json.loads(item["input"])["idle_days"] >= 14 else "stay"


def v2(item: dict[str, Any]) -> str:
    account = json.loads(item["input"])
    return "churn" if account["idle_days"] >= 14 and account["tickets"] >= 2 else "stay"
