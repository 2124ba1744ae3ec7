"""The outputs and the scores that the store holds for a request, with each system under its role."""

from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from evalpipe.gate.decision import Role
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.pairs import pairs_of
from evalpipe.judging.judge import Judge
from evalpipe.judging.run.scores import ScoringBatch, Subject, batches_of

Comparisons = Mapping[Role, Mapping[str, Pairs]]
"""The candidate's scores beside each other system's, by dimension."""


@dataclass(frozen=True)
class Observations:
    """One judge's scores, with a batch for each repeat of each system."""

    candidate: Sequence[ScoringBatch]
    others: Mapping[Role, Sequence[ScoringBatch]]

    @classmethod
    def read(cls, request: GateRequest, judge: Judge) -> Self:
        others = {role: batches_of(trials, judge) for role, trials in request.other_repeats.items()}
        return cls(batches_of(request.candidate_repeats, judge), others)

    @property
    def batches(self) -> list[ScoringBatch]:
        return [*self.candidate, *(batch for batches in self.others.values() for batch in batches)]

    def with_batches(self, batches: Sequence[ScoringBatch]) -> "Observations":
        """Put these in place of the batches of the same systems."""

        def of_system(old: Sequence[ScoringBatch]) -> list[ScoringBatch]:
            return [batch for batch in batches if batch.trial.system == old[0].trial.system]

        return Observations(of_system(self.candidate), {role: of_system(old) for role, old in self.others.items()})

    def only(self, subjects: Mapping[Role, Collection[Subject]]) -> "Observations":
        """Keep the judgments that each comparison needs. The candidate keeps those that any of them needs."""
        for_candidate: Container[Subject] = set[Subject]().union(*subjects.values())
        return Observations(
            [batch.only(for_candidate) for batch in self.candidate],
            {role: [batch.only(subjects.get(role, ())) for batch in batches] for role, batches in self.others.items()},
        )

    def paired(self, left_out: Collection[str]) -> Comparisons:
        return {role: pairs_of(batches, self.candidate, left_out) for role, batches in self.others.items()}
