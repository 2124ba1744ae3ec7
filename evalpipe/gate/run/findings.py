"""Ends the reason for a drop in a dimension that is a check with what the check found on an item that fell."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from evalpipe.config.rules import FAIL
from evalpipe.conversations.steps import tools_called
from evalpipe.gate.decision import Reason
from evalpipe.gate.evidence import Pairs
from evalpipe.judging.run.scores import ScoringBatch


@dataclass(frozen=True, slots=True)
class Finding:
    dimension: str
    groups: frozenset[str]
    """The names of the groups that the item is in."""
    example: str


def of_falls(candidate: Sequence[ScoringBatch], pairs: Mapping[str, Pairs]) -> Iterator[Finding]:
    """Yield a finding for each open item that failed a dimension's check, and scored less than with the baseline."""
    task_set, checked = candidate[0].trial.task_set, candidate[0].judge.checked & pairs.keys()
    fell = {
        (name, item.item_id)
        for name in checked
        for item, change in zip(task_set.items, pairs[name].changes, strict=True)
        if change < 0 and item.subset != "sealed"
    }
    for batch in candidate if fell else ():
        labels = batch.labels
        for key, case in batch.cases:
            if case.about in fell and key in labels and labels[key].label == FAIL:
                item = case.item
                values = [*item.logged_values.items(), *(("step", tool) for tool in tools_called(item.reference))]
                groups = {item.stratum, *task_set.slices.get(item.stratum, ()), *map("=".join, values)}
                yield Finding(case.dimension, frozenset(groups), f"item {item.item_id}: {labels[key].reason}")


def with_examples(reasons: Sequence[Reason], findings: Sequence[Finding]) -> tuple[Reason, ...]:
    """Add an example from its own group to the first reason for a drop in each dimension and group."""
    explained, seen = [], set[str]()
    for reason in reasons:
        fitting = (
            finding.example
            for finding in findings
            if finding.dimension == reason.dimension and (reason.group is None or reason.group in finding.groups)
        )
        example = next(fitting, None) if reason.kind in ("regression", "within_noise") else None
        if example and example not in seen:
            seen.add(example)
            reason = replace(reason, message=f"{reason.message} For example: {example}")
        explained.append(reason)
    return tuple(explained)
