"""Records the rules that a verdict was reached under, and finds those that were since removed or loosened.

A change that cannot be shown to be at least as strict, such as another condition or pattern, is named too.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

_DOUBTED_UNDER_AUTO = {"delta": 0.10, "delta_group": 0.25}
"""`auto` lets a smaller drop through if it could be noise, which a smaller number for delta does not."""


@dataclass(frozen=True)
class CheckRule:
    name: str
    kind: str
    definition: str | None
    """The digest of what it tests, without `limits`. None if the decision did not keep it."""
    limits: dict[str, float]
    """Its numeric options whose names start with min or max."""
    when: str | None
    max_rate: float
    warn: bool
    patterns: dict[str, str] = field(default_factory=dict)
    """For `no_pii`, the digest of each of `privacy.patterns` by its name. A further pattern only makes it stricter."""


@dataclass(frozen=True)
class DimensionRule:
    when: str | None
    critical: bool
    check: str | None = None
    """The digest of what its check tests, if it is one."""


@dataclass(frozen=True)
class Rules:
    checks: list[CheckRule]
    dimensions: dict[str, DimensionRule]
    """The dimensions that are not retired."""
    policy: dict[str, Any]
    """The `gate` section."""
    predictions: dict[str, Any] | None = None
    unknown_conditions: frozenset[str] = frozenset()
    """The rules, as in `check no_pii` or `dimension tone`, whose `when` gives nothing to compare with."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        checks = [CheckRule(**check) for check in stored["checks"]]
        dimensions = {name: DimensionRule(**dimension) for name, dimension in stored["dimensions"].items()}
        return cls(checks, dimensions, stored["policy"], stored["predictions"])


def loosened(before: Rules, now: Rules) -> list[str]:
    """Return a clause for each rule that `now` lacks, or may hold less strictly than `before` did."""
    changes = [*_checks(before, now), *_dimensions(before, now), *loosened_policy(before.policy, now.policy)]
    if before.predictions and before.predictions != now.predictions:
        changes.append(f"the predictions section was {'changed' if now.predictions else 'removed'}")
    return changes


def _checks(before: Rules, now: Rules) -> Iterator[str]:
    """A check may have been renamed or renumbered, so any check that is as strict stands in for it."""
    for old in (check for check in before.checks if not check.warn):
        changes = {new.name: list(_check_changes(old, new, before)) for new in now.checks if new.kind == old.kind}
        if all(changes.values()):
            yield from changes.get(old.name) or [f"the check {old.name} was removed"]


def _check_changes(old: CheckRule, new: CheckRule, before: Rules) -> Iterator[str]:
    subject = f"the check {old.name}"
    if old.definition != new.definition if old.definition else old.name != new.name:
        yield f"{subject} was changed or replaced"
        return
    for name, pattern in old.patterns.items():
        if pattern not in new.patterns.values():
            yield f"the privacy pattern {name} was changed or removed"
    if new.warn:
        yield f"{subject} now only warns"
    if new.max_rate > old.max_rate:
        yield _moved(f"max_rate of {subject}", old.max_rate, new.max_rate)
    for option, limit in old.limits.items():
        value = new.limits.get(option)
        if value is None or (value > limit if option.startswith("max") else value < limit):
            yield _moved(f"{option} of {subject}", limit, value)
    yield from _condition(f"check {old.name}", old.when, new.when, before)


def _dimensions(before: Rules, now: Rules) -> Iterator[str]:
    for name, old in before.dimensions.items():
        if (new := now.dimensions.get(name)) is None:
            yield f"the dimension {name} was removed or retired"
            continue
        if old.check and old.check != new.check:
            yield f"the check of the dimension {name} was changed or replaced"
        if old.critical and not new.critical:
            yield f"the dimension {name} is no longer critical"
        yield from _condition(f"dimension {name}", old.when, new.when, before)


def _condition(rule: str, old: str | None, new: str | None, before: Rules) -> Iterator[str]:
    if new and new.split() != (old or "").split() and rule not in before.unknown_conditions:
        yield f"the {rule} now applies only when {new}" + (f" (it was {old})" if old else "")


def loosened_policy(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """Yield a clause for each key of the `gate` section that lets more through than it did."""
    looser = {key: _tolerates_more(old[key], new[key], bar) for key, bar in _DOUBTED_UNDER_AUTO.items()}
    for key in ("p95_latency_ms", "cost_per_task_usd"):
        looser[key] = old[key] is not None and (new[key] is None or new[key] > old[key])
    looser["floor"] = old["floor"] not in (None, new["floor"])
    looser["second_judge"] = old["second_judge"] is not None and new["second_judge"] is None
    looser["min_kappa"] = new["min_kappa"] < old["min_kappa"]
    yield from (_moved(f"gate.{key}", old[key], new[key]) for key, is_looser in looser.items() if is_looser)
    if old["require_qualified_judge"] and not new["require_qualified_judge"]:
        yield "gate.require_qualified_judge was turned off"


def _tolerates_more(old: float | str, new: float | str, doubted_under_auto: float) -> bool:
    if isinstance(new, str):
        return not isinstance(old, str) and old < doubted_under_auto
    return new > (0 if isinstance(old, str) else old)


def _moved(subject: str, old: object, new: object) -> str:
    if old == "auto" and isinstance(new, float) and new < _DOUBTED_UNDER_AUTO[subject.removeprefix("gate.")]:
        return f"{subject} went from auto to {new:g}, so a smaller drop no longer blocks even if it is certain"
    before, after = (f"{value:g}" if isinstance(value, float) else value for value in (old, new))
    return f"{subject} ({before}) was removed" if new is None else f"{subject} went from {before} to {after}"
