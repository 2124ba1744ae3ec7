"""The falls of a comparison, with the tries that confirm or clear them. Where those stand follows from the store."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.confirmation import Retrial, Suspect, Tries, confirm
from evalpipe.gate.decision import Falls, Role
from evalpipe.gate.falls import WorstAnchors
from evalpipe.gate.fixed_size import tolerated_drop
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.observations import Comparisons
from evalpipe.judging.run import scores
from evalpipe.judging.run.panel import Panel
from evalpipe.judging.run.scores import ScoringBatch, Subject
from evalpipe.stats.scores import Scores
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import FIRST_TRY
from evalpipe.tasksets.output import Output


@dataclass(frozen=True)
class _Try:
    """One system's further outputs on some items, and their scores."""

    outputs: Mapping[str, Output]
    scores: Mapping[str, Scores]


@dataclass(frozen=True)
class FallSearch:
    request: GateRequest
    panel: Panel
    candidate: Sequence[ScoringBatch]
    others: Mapping[Role, Sequence[ScoringBatch]]
    """Each system's repeats, with the labels that count."""
    pairs: Comparisons
    _tries: dict[tuple[str, int], _Try] = field(default_factory=dict)
    _asked: defaultdict[tuple[str, int], set[Subject]] = field(default_factory=lambda: defaultdict(set))

    @cached_property
    def suspects(self) -> list[Suspect]:
        return [suspect for anchors in self._anchors for suspect in anchors.suspects()]

    def counted(self, retrials: Mapping[Suspect, Retrial]) -> list[Falls]:
        return [anchors.summary(retrials) for anchors in self._anchors]

    def retry(self, suspects: Sequence[Suspect], call_usage: CallUsage | None) -> dict[Suspect, Retrial]:
        """With a tally, make the tries that the store lacks. Without one, they count as missing."""

        def observe(waiting: Sequence[Suspect], count: int, both_sides: bool) -> dict[Suspect, tuple[Tries, Tries]]:
            candidate = self._observe(self.candidate[0], waiting, count, call_usage)
            baseline: dict[Suspect, Tries] = {}
            for role, batches in self.others.items() if both_sides else ():
                baseline |= self._observe(
                    batches[0], [key for key in waiting if key.against == role], count, call_usage
                )
            return {suspect: (candidate[suspect], baseline.get(suspect, Tries())) for suspect in waiting}

        rises = {(anchors.against, anchors.dimension): anchors.guarded_rises for anchors in self._anchors}
        return confirm(suspects, rises, observe)

    @cached_property
    def _anchors(self) -> list[WorstAnchors]:
        return list(self._each_comparison())

    def _each_comparison(self) -> Iterator[WorstAnchors]:
        rubric, live_traffic = self.request.workspace.config.rubric, self.request.live_traffic
        left_out = live_traffic.left_out(self.request.candidate) if live_traffic else set()
        contaminated = {item.item_id for item in self.request.contaminated}
        candidate = [batch.scores() for batch in self.candidate]
        critical = {name for name in candidate[0] if rubric[name].critical}
        for role, batches in self.others.items():
            baseline = [batch.scores() for batch in batches]
            items = batches[0].trial.task_set.items
            for name in candidate[0]:
                flags = self.pairs[role][name].unasked
                unasked = set() if flags is None else {item.item_id for item in compress(items, flags)}
                yield WorstAnchors(
                    against=role,
                    dimension=name,
                    critical=name in critical,
                    items=items,
                    baseline=[repeat[name] for repeat in baseline],
                    candidate=[repeat[name] for repeat in candidate],
                    baseline_is_callable=batches[0].trial.can_repeat,
                    needs_no_baseline=role == "baseline" and (name in critical or not critical),
                    left_out=left_out | unasked,
                    contaminated=contaminated,
                    tolerated=tolerated_drop(self.request.workspace.config.gate, overall=False) or 0,
                )

    def _observe(
        self, first: ScoringBatch, suspects: Sequence[Suspect], count: int, call_usage: CallUsage | None
    ) -> dict[Suspect, Tries]:
        """The first `count` tries of the system whose first repeat is `first`."""
        subjects = {(suspect.dimension, suspect.item_id) for suspect in suspects}
        keys = [(first.trial.system.system_id, repeat) for repeat in range(FIRST_TRY, FIRST_TRY + count)]
        if new := [key for key in keys if not subjects <= self._asked[key]]:
            for key in new:
                self._asked[key] |= subjects
            self._make(first, new, call_usage)
        places = {item.item_id: place for place, item in enumerate(first.trial.task_set.items)}
        return {
            suspect: _tallied(suspect, places[suspect.item_id], first, [self._tries[key] for key in keys])
            for suspect in suspects
        }

    def _make(self, first: ScoringBatch, keys: Sequence[tuple[str, int]], call_usage: CallUsage | None) -> None:
        """A system that cannot be called keeps its one output, and only the judge is asked again."""
        made = []
        for key in keys:
            trial, item_ids = replace(first.trial, repeat=key[1]), {item_id for _, item_id in self._asked[key]}
            if trial.can_repeat:
                stored = outputs.run(trial, call_usage, item_ids) if call_usage else outputs.load(trial)
            else:
                stored = {**first.outputs, **outputs.load(trial)}
            made.append((trial, {item_id: stored[item_id] for item_id in item_ids & stored.keys()}, self._asked[key]))
        by_judge = [
            [scores.batch_of(trial, judge, stored).only(subjects) for trial, stored, subjects in made]
            for judge in (self.panel.judges if call_usage else [self.panel.first])
        ]
        if call_usage:
            for batches in by_judge:
                scores.run(batches, call_usage)
        judged = [batch.reloaded() for batch in by_judge[0]] if call_usage else by_judge[0]
        # People's labels are on texts, and a text that they have labelled may come again.
        settled = self.panel.settle([*judged, first])[0]
        self._tries.update(
            {key: _Try(batch.outputs, batch.scores()) for key, batch in zip(keys, settled, strict=False)}
        )


def _tallied(suspect: Suspect, place: int, first: ScoringBatch, tries: Sequence[_Try]) -> Tries:
    each = [attempt.scores[suspect.dimension] for attempt in tries]
    given = [attempt.outputs.get(suspect.item_id) for attempt in tries]
    said = [(output.text, output.actions) for output in [first.outputs.get(suspect.item_id), *given] if output]
    return Tries(
        made=len(tries),
        failed=sum(bool(scored.at_worst[place]) for scored in each),
        missing=sum(
            output is None or not output.answered or bool(scored.applicable[place] and not scored.judged[place])
            for output, scored in zip(given, each, strict=True)
        ),
        varied=any(reply != said[0] for reply in said),
    )
