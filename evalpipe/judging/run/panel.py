"""The judges of a comparison: the gate's own, and the second one if there is a panel.

No verdict rests on a judge of the same model family as a system alone. Where a panel's judges differ, a person's label
stands; until there is one, the label of the judge that is kin to neither system does, or else the mean of the two.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from statistics import fmean

from evalpipe.errors import either
from evalpipe.identity import digest
from evalpipe.judging.case import Case, Labelled
from evalpipe.judging.example import settled_label
from evalpipe.judging.judge import COMPUTED, Judge, resolve_judge
from evalpipe.judging.run.model_families import shared_families
from evalpipe.judging.run.qualification import JudgeQualification
from evalpipe.judging.run.scores import ScoringBatch, batch_of
from evalpipe.labels.run.labels import human_labels
from evalpipe.store.workspace import Workspace
from evalpipe.systems.system import System
from evalpipe.wording import counted


@dataclass(frozen=True)
class Opinions:
    """What both judges of a panel, and perhaps people, said of one output on one dimension."""

    key: str
    """The first judge's judgment key."""
    case: Case
    judged: tuple[Labelled, Labelled]
    reviewed: str | None

    @property
    def disputed(self) -> bool:
        return self.judged[0].label != self.judged[1].label


@dataclass(frozen=True)
class _PanelBatch(ScoringBatch):
    settled: dict[str, Labelled] = field(default_factory=dict)
    unscored_by_second: list[tuple[str, Case]] = field(default_factory=list)

    @property
    def labels(self) -> dict[str, Labelled]:
        return self.settled

    @property
    def unscored(self) -> list[tuple[str, Case]]:
        return super().unscored + self.unscored_by_second


@dataclass(frozen=True)
class Panel:
    workspace: Workspace
    first: Judge
    systems: Sequence[System] = ()

    @cached_property
    def judges(self) -> list[Judge]:
        name = self.workspace.config.gate.second_judge
        second = resolve_judge(self.workspace, name) if name and self.first.kind != COMPUTED else None
        return [self.first, second] if second and second.version != self.first.version else [self.first]

    @property
    def basis(self) -> object:
        """All that can change what the panel says, beyond the first judge's scores."""
        reviews = human_labels(self.workspace, save=False).sort("*").rows() if len(self.judges) > 1 else None
        return [[judge.version, self._kin(judge)] for judge in self.judges], self.unqualified(), reviews

    def refusal(self) -> str | None:
        """Why these judges may not compare these systems."""
        for system in self.systems:
            if all(shared := [shared_families(self.workspace, judge, system) for judge in self.judges]):
                who = either((judge.name for judge in self.judges), "and")
                return (
                    f"{who} {'are' if len(shared) > 1 else 'is'} of the same model family as {system.name} "
                    f"({min(shared[0])}), and a judge favours its own family's outputs. Use a judge of another family, "
                    "alone or as gate.second_judge; `family:` corrects one that a name gives wrongly."
                )
        return None

    def unqualified(self) -> dict[str, str]:
        """By dimension: why the scores may not decide, and what to do. A panel needs both of its judges qualified."""
        if refusal := self.refusal():
            return dict.fromkeys(self.first.asked, refusal)
        found: dict[str, str] = {}
        for judge in self.judges:
            for name, why in JudgeQualification(self.workspace, judge).unqualified().items():
                found.setdefault(name, f"{judge.name}: {why}" if len(self.judges) > 1 else why)
        return found

    def undecided(self) -> list[tuple[JudgeQualification, list[str]]]:
        """The qualifying that a gate has still to do: each judge, with the dimensions."""
        standings = [] if self.refusal() else [JudgeQualification(self.workspace, judge) for judge in self.judges]
        return [(standing, names) for standing in standings if (names := standing.undecided())]

    def opinions(self, sheets: Sequence[ScoringBatch]) -> list[list[Opinions]]:
        """For each of the first judge's sheets, on the cases that both judges have labelled."""
        people = (
            human_labels(self.workspace, save=False).group_by("item_id", "system_id", "dimension").agg("rater", "label")
        )
        given = {tuple(key): dict(zip(raters, labels, strict=True)) for *key, raters, labels in people.rows()}
        # A label is on a text, whichever systems wrote it. Otherwise identical outputs could get different scores.
        reviews: dict[str, dict[str, str]] = {}
        for sheet in sheets:
            # People are shown the first repeat.
            labelled = given if sheet.trial.repeat == 1 else {}
            for _, case in sheet.cases:
                own = labelled.get((case.item.item_id, sheet.trial.system.system_id, case.dimension), {})
                reviews.setdefault(subject(case), {}).update(own)
        return [list(self._opinions(sheet, reviews)) for sheet in sheets]

    def settle(self, sheets: list[ScoringBatch]) -> tuple[list[ScoringBatch], list[str]]:
        """The first judge's sheets with the panel's labels in place of its own, and what the verdict should say."""
        refusal = self.refusal()
        notes = [refusal] if refusal and not self.workspace.config.gate.require_qualified_judge else []
        if len(self.judges) == 1:
            return sheets, notes
        opinions = self.opinions(sheets)
        trusted = [place for place, judge in enumerate(self.judges) if not self._kin(judge)] or [0, 1]
        settled: list[ScoringBatch] = [
            _PanelBatch(
                **{one.name: getattr(sheet, one.name) for one in fields(sheet)},
                settled={one.key: self._settled(one, trusted) for one in own},
                unscored_by_second=self._second(sheet).unscored,
            )
            for sheet, own in zip(sheets, opinions, strict=True)
        ]
        return settled, [*notes, *self._notes([one for own in opinions for one in own], trusted)]

    def _second(self, sheet: ScoringBatch) -> ScoringBatch:
        return batch_of(sheet.trial, self.judges[1], sheet.outputs).only({case.about for _, case in sheet.cases})

    def _opinions(self, sheet: ScoringBatch, reviews: dict[str, dict[str, str]]) -> Iterator[Opinions]:
        second = self._second(sheet)
        own, others = sheet.labels, second.labels
        for (key, case), (other, _) in zip(sheet.cases, second.cases, strict=True):
            if key in own and other in others:
                yield Opinions(key, case, (own[key], others[other]), settled_label(reviews[subject(case)]))

    def _settled(self, opinions: Opinions, trusted: list[int]) -> Labelled:
        if opinions.disputed and opinions.reviewed:
            dimension = self.workspace.config.rubric[opinions.case.dimension]
            return Labelled(opinions.reviewed, dimension.score(opinions.reviewed))
        return replace(opinions.judged[trusted[0]], score=fmean(opinions.judged[place].score for place in trusted))

    def _notes(self, opinions: list[Opinions], trusted: list[int]) -> Iterator[str]:
        shown = {subject(one.case): one for one in opinions if one.case.item.subset != "sealed"}.values()
        disputed = [one for one in shown if one.disputed]
        waiting = sum(one.reviewed is None for one in disputed)
        stands = "their mean" if len(trusted) > 1 else f"the label of {self.judges[trusted[0]].name}"
        yield (
            f"{either((judge.name for judge in self.judges), 'and')} differ on {len(disputed):,} of "
            f"{counted(len(shown), 'judgment')} of open items, and people have settled {len(disputed) - waiting:,}."
        ) + (f" For the rest {stands} stands; `evalpipe labels export --review` lists them." if waiting else "")
        if controls := [one for one in shown if one.reviewed and not one.disputed]:
            overturned = sum(one.reviewed != one.judged[0].label for one in controls)
            yield f"Where both agreed, people gave another label {overturned:,} times in {len(controls):,}."

    def _kin(self, judge: Judge) -> list[str]:
        return [system.name for system in self.systems if shared_families(self.workspace, judge, system)]


def subject(case: Case) -> str:
    """The same for two systems that gave an item the same output."""
    return digest(case.item.item_id, case.dimension, case.context, case.output.text, case.output.tool_calls)
