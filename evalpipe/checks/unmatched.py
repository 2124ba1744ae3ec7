"""Finds the checks that tested nothing because their `when` matches no item, or because no output has text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from evalpipe.checks.conditions import applies
from evalpipe.checks.existing_values import existing_values
from evalpipe.checks.kinds import KINDS
from evalpipe.checks.summary import CheckSummary
from evalpipe.checks.tool_calls import expects_text
from evalpipe.config.project import CONFIG_FILE, Project
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output


def unmatched_checks(
    project: Project, summaries: Iterable[CheckSummary], items: Sequence[Item], outputs: Mapping[str, Output]
) -> Iterator[str]:
    """Yield a message for each such check. One that only warns is left out, as it decides nothing."""
    idle = {summary.name for summary in summaries if not summary.checked and not summary.warn}
    for name, check in project.config.named_checks.items():
        if name in idle and check.when and not any(applies(check.when, items, outputs, CONFIG_FILE)):
            yield (
                f'The check {name} tested nothing: its condition "{check.when}" matches no item. '
                f"{existing_values(check.when, items)} Correct the condition, or remove the check."
            )
        elif name in idle and KINDS[check.kind].reads_only_text(check.field) and _lacks_all_text(items, outputs):
            yield f"The check {name} tested nothing: every output only calls tools, even where the reference is text."


def _lacks_all_text(items: Sequence[Item], outputs: Mapping[str, Output]) -> bool:
    return all(output.only_calls_tools for output in outputs.values()) and any(
        expects_text(item.reference) for item in items if item.item_id in outputs
    )
