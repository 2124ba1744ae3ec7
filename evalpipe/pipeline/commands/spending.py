"""The calls and the cost in a result: those that were made, or those that a dry run foresees."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from evalpipe.calls.usage import CallUsage, Estimate, total_cost


def with_calls(result: Mapping[str, Any], call_usage: CallUsage | None) -> dict[str, Any]:
    """With no tally nothing was run, and every output and judgment was reused."""
    if call_usage is None:
        calls = {"system": 0, "judge": 0, "reused": result["outputs"] + result["judgments"]}
        return {**result, "calls": calls, "cost_usd": 0.0, "missing": {}}
    return {
        **result,
        "calls": {"system": call_usage.system, "judge": call_usage.judge, "reused": call_usage.reused},
        "cost_usd": None if call_usage.unknown_cost else call_usage.cost_usd,
        "missing": dict(call_usage.missing.most_common(3)),
    } | ({"spending_limit": asdict(call_usage.limit)} if call_usage.limit else {})


def estimated(by_role: Mapping[str, Estimate]) -> dict[str, Any]:
    return {
        "dry_run": True,
        "calls": {role: one.calls for role, one in by_role.items()},
        "cost_usd": total_cost(*(one.cost_usd for one in by_role.values())),
        "cost_usd_by_role": {role: one.cost_usd for role, one in by_role.items()},
        "guessed": [role for role, one in by_role.items() if one.guessed],
    }
