"""The outputs that are being checked, and what all their checks can share."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from evalpipe.checks.conditions import Conditions
from evalpipe.checks.subject import Field, Subject, Undecidable, steps_of, values_at
from evalpipe.checks.tool_calls import expects_text
from evalpipe.config.project import Project
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output


@dataclass(frozen=True)
class Targets:
    """The values that a check looks at: each whole output, or each value of one field."""

    subjects: list[Subject]
    unreachable: dict[int, str]
    """For each row whose output lacks the field, what was found instead."""


class Batch:
    def __init__(
        self,
        project: Project,
        items: Sequence[Item],
        outputs: Sequence[Output | None],
        prompt: str | None,
        resources: ExitStack,
        logged: Mapping[str, Output] | None = None,
    ) -> None:
        self.project, self.items, self.prompt = project, items, prompt
        self.resources, self.privacy = resources, PrivacyRules.of(project)
        self.conditions = self.resources.enter_context(Conditions(items, outputs))
        self._answers = [
            Subject(row, item, output)
            for row, (item, output) in enumerate(zip(items, outputs, strict=True))
            if output and output.answered
        ]
        self.without_text = {whole.row: whole for whole in self._answers if whole.output.only_calls_tools}
        """By row, the outputs that only call tools."""
        self.needs_no_text = {
            row
            for row in self.without_text
            if not expects_text(items[row].reference, (logged or {}).get(items[row].item_id))
        }
        """The rows among those whose item is not known to be answered in text."""
        self._targets: dict[str | None, Targets] = {None: Targets(self._answers, {})}

    def targets(self, field: str | None) -> Targets:
        if field not in self._targets:
            steps, targets = steps_of(field or ""), Targets([], {})
            for whole in self._answers:
                try:
                    for value in values_at(whole.json, steps):
                        targets.subjects.append(Field(whole, value))
                except LookupError:
                    targets.unreachable[whole.row] = "no such field"
                except Undecidable as reason:
                    targets.unreachable[whole.row] = str(reason)
            self._targets[field] = targets
        return self._targets[field]


@dataclass(frozen=True)
class Scope:
    """One check's part of a batch."""

    batch: Batch
    subjects: list[Subject]
    where: str
    """The check's place in evalpipe.yaml, for errors."""
