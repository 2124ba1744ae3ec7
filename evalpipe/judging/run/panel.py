"""The judges of a comparison: the gate's own, and a second one if there is a panel.

No verdict rests only on a judge of the same model family as a system. Where a panel's judges differ, a person's label
decides. Until there is one, the judge from a different family than both systems decides, or else the mean of the two
does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from statistics import fmean

from evalpipe.errors import either
from evalpipe.identity import digest
from evalpipe.judging.case import Case, Labelled
from evalpipe.judging.example import settled_label
from evalpipe.judging.judge import COMPUTED, Judge
from evalpipe.judging.run.judges import resolve_judge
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
        return (
            [[judge.version, self._same_family(judge)] for judge in self.judges],
            self.unqualified(),
            self.drops_shown(),
            reviews,
        )

    def refusal(self) -> str | None:
        """Return why these judges may not compare these systems, or None if they may."""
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
        """Return by dimension why the scores may not decide, and what to do. Both judges must be qualified."""
        if refusal := self.refusal():
            return dict.fromkeys(self.first.asked, refusal)
        objections: dict[str, str] = {}
        for judge in self.judges:
            for name, why in JudgeQualification(self.workspace, judge).unqualified().items():
                objections.setdefault(name, f"{judge.name}: {why}" if len(self.judges) > 1 else why)
        return objections

    def drops_shown(self) -> dict[str, float]:
        """Return by dimension the least share of a drop that the scores show. The weaker judge of a panel sets it."""
        shares: dict[str, float] = {}
        for judge in self.judges:
            for name, share in JudgeQualification(self.workspace, judge).drops_shown().items():
                shares[name] = min(share, shares.get(name, 1.0))
        return shares

    def undecided(self) -> list[tuple[JudgeQualification, list[str]]]:
        """Return each judge that a gate has still to qualify, with the dimensions."""
        qualifications = [] if self.refusal() else [JudgeQualification(self.workspace, judge) for judge in self.judges]
        return [(qualification, names) for qualification in qualifications if (names := qualification.undecided())]

    def opinions(self, batches: Sequence[ScoringBatch]) -> list[list[Opinions]]:
        """Return, for each of the first judge's batches, the opinions on the cases that both judges have labelled."""
        people = (
            human_labels(self.workspace, save=False).group_by("item_id", "system_id", "dimension").agg("rater", "label")
        )
        given = {tuple(key): dict(zip(raters, labels, strict=True)) for *key, raters, labels in people.rows()}
        # A label is on a text, whichever systems wrote it. Otherwise identical outputs could get different scores.
        reviews: dict[str, dict[str, str]] = {}
        for batch in batches:
            # People are shown the first repeat.
            labelled = given if batch.trial.repeat == 1 else {}
            for _, case in batch.cases:
                by_rater = labelled.get((case.item.item_id, batch.trial.system.system_id, case.dimension), {})
                reviews.setdefault(subject(case), {}).update(by_rater)
        return [list(self._opinions(batch, reviews)) for batch in batches]

    def settle(self, batches: list[ScoringBatch]) -> tuple[list[ScoringBatch], list[str]]:
        """Return the first judge's batches with the panel's labels in place of its own, and notes for the verdict."""
        refusal = self.refusal()
        notes = [refusal] if refusal and not self.workspace.config.gate.require_qualified_judge else []
        if len(self.judges) == 1:
            return batches, notes
        opinions = self.opinions(batches)
        trusted = [index for index, judge in enumerate(self.judges) if not self._same_family(judge)] or [0, 1]
        settled: list[ScoringBatch] = [
            _PanelBatch(
                **{attribute.name: getattr(batch, attribute.name) for attribute in fields(batch)},
                settled={opinion.key: self._settled(opinion, trusted) for opinion in of_batch},
                unscored_by_second=self._second(batch).unscored,
            )
            for batch, of_batch in zip(batches, opinions, strict=True)
        ]
        return settled, [*notes, *self._notes([opinion for of_batch in opinions for opinion in of_batch], trusted)]

    def _second(self, batch: ScoringBatch) -> ScoringBatch:
        return batch_of(batch.trial, self.judges[1], batch.outputs).only({case.about for _, case in batch.cases})

    def _opinions(self, batch: ScoringBatch, reviews: dict[str, dict[str, str]]) -> Iterator[Opinions]:
        second = self._second(batch)
        firsts, seconds = batch.labels, second.labels
        for (key, case), (other, _) in zip(batch.cases, second.cases, strict=True):
            if key in firsts and other in seconds:
                yield Opinions(key, case, (firsts[key], seconds[other]), settled_label(reviews[subject(case)]))

    def _settled(self, opinions: Opinions, trusted: list[int]) -> Labelled:
        if opinions.disputed and opinions.reviewed:
            dimension = self.workspace.config.rubric[opinions.case.dimension]
            return Labelled(opinions.reviewed, dimension.score(opinions.reviewed))
        return replace(opinions.judged[trusted[0]], score=fmean(opinions.judged[index].score for index in trusted))

    def _notes(self, opinions: list[Opinions], trusted: list[int]) -> Iterator[str]:
        shown = {
            subject(opinion.case): opinion for opinion in opinions if opinion.case.item.subset != "sealed"
        }.values()
        disputed = [opinion for opinion in shown if opinion.disputed]
        waiting = sum(opinion.reviewed is None for opinion in disputed)
        stands = "their mean" if len(trusted) > 1 else f"the label of {self.judges[trusted[0]].name}"
        yield (
            f"{either((judge.name for judge in self.judges), 'and')} differ on {len(disputed):,} of "
            f"{counted(len(shown), 'judgment')} of open items, and people have settled {len(disputed) - waiting:,}."
        ) + (f" For the rest {stands} stands; `evalpipe labels export --review` lists them." if waiting else "")
        if controls := [opinion for opinion in shown if opinion.reviewed and not opinion.disputed]:
            overturned = sum(opinion.reviewed != opinion.judged[0].label for opinion in controls)
            yield f"Where both agreed, people gave another label {overturned:,} times in {len(controls):,}."

    def _same_family(self, judge: Judge) -> list[str]:
        return [system.name for system in self.systems if shared_families(self.workspace, judge, system)]


def subject(case: Case) -> str:
    """Return a key that is the same for two systems that gave an item the same output."""
    return digest(case.item.item_id, case.dimension, case.context, case.output.text, case.output.actions)
