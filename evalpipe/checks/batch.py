"""The outputs that are being checked, and what all their checks can share."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from evalpipe.checks.conditions import Conditions
from evalpipe.checks.subject import Field, Subject, Undecidable, steps_of, values_at
from evalpipe.config.project import Project
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output


@dataclass(frozen=True)
class Aim:
    subjects: list[Subject]
    unreachable: dict[int, str]
    """What was found in place of the field, by row."""


class Batch:
    def __init__(
        self,
        project: Project,
        items: Sequence[Item],
        outputs: Mapping[str, Output],
        prompt: str | None,
        resources: ExitStack,
    ) -> None:
        self.project, self.items, self.prompt = project, items, prompt
        self.resources, self.privacy = resources, PrivacyRules.of(project)
        self.conditions = self.resources.enter_context(Conditions(items, outputs))
        self._answers = [
            Subject(row, item, output)
            for row, item in enumerate(items)
            if (output := outputs.get(item.item_id)) and output.answered
        ]
        self._aims: dict[str | None, Aim] = {None: Aim(self._answers, {})}

    def aim(self, field: str | None) -> Aim:
        if field not in self._aims:
            steps, aim = steps_of(field or ""), Aim([], {})
            for whole in self._answers:
                try:
                    for value in values_at(whole.json, steps):
                        aim.subjects.append(Field(whole, value))
                except LookupError:
                    aim.unreachable[whole.row] = "no such field"
                except Undecidable as found:
                    aim.unreachable[whole.row] = str(found)
            self._aims[field] = aim
        return self._aims[field]


@dataclass(frozen=True)
class Scope:
    """One check's part of a batch."""

    batch: Batch
    subjects: list[Subject]
    where: str
    """The check's place in evalpipe.yaml, for errors."""
