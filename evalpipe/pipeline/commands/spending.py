"""The calls and the cost, added to a result that is a dictionary."""

from collections.abc import Mapping
from typing import Any

from evalpipe.calls.spending import Spending
from evalpipe.calls.usage import CallUsage
from evalpipe.results import as_json


def with_calls(result: Mapping[str, Any], call_usage: CallUsage | None) -> dict[str, Any]:
    """With no usage nothing was run, and every output and judgment was reused."""
    spending = Spending.of(call_usage) if call_usage else Spending.nothing(result["outputs"] + result["judgments"])
    return {**result, **as_json(spending)}
