"""Judges two systems' outputs side by side on the open items. A verdict is reused, and a missing one never is."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evalpipe.calls.journal import Answer
from evalpipe.calls.missing import Missing
from evalpipe.calls.runner import Call
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.gate.run import scoring
from evalpipe.identity import digest
from evalpipe.judging.case import Case
from evalpipe.judging.judge import judgment_keys
from evalpipe.judging.run import scores
from evalpipe.pairwise.bias import longer_wins, padding_probes
from evalpipe.pairwise.matchup import Choice, Matchup, instructions, length_of
from evalpipe.pairwise.pair import Pair, judged_pair, scored_pair
from evalpipe.pairwise.run.requests import PairwiseComparison
from evalpipe.store.store import now
from evalpipe.systems.run import outputs
from evalpipe.tasksets.output import Output

TABLE = "pairwise_verdicts"


@dataclass(frozen=True)
class Matchups:
    """What the judge has to decide about these outputs, with the verdicts that the store held when it was read."""

    comparison: PairwiseComparison
    outputs: list[Mapping[str, Output]]

    @classmethod
    def stored(cls, comparison: PairwiseComparison) -> "Matchups":
        return cls(comparison, [outputs.load(trial) for trial in comparison.trials])

    @cached_property
    def by_dimension(self) -> dict[str, dict[str, Matchup | None]]:
        """Each dimension's matchups by item id, with A first. One is None where a system gave nothing to judge."""
        task_set, names, retired = self.comparison.task_set, self.comparison.names, self.comparison.judge.retired
        applicable = [scores.applicability(task_set, stored) for stored in self.outputs]
        matchups: dict[str, dict[str, Matchup | None]] = {name: {} for name in applicable[0] if name not in retired}
        for index, item in enumerate(task_set.items):
            given = [output for stored in self.outputs if (output := stored.get(item.item_id)) and output.answered]
            for name in (name for name in matchups if all(flags[name][index] for flags in applicable)):
                cases = [Case(item, output, name, system) for output, system in zip(given, names, strict=False)]
                matchups[name][item.item_id] = Matchup(cases[0], cases[1]) if len(cases) == 2 else None
        return matchups

    def differing(self, dimension: str) -> list[Matchup]:
        return [matchup for matchup in self.by_dimension[dimension].values() if matchup and not matchup.identical]

    @cached_property
    def batches(self) -> list[scores.ScoringBatch]:
        """The outputs that are labelled one at a time."""
        alone = [name for name in self.by_dimension if name not in self.comparison.side_by_side]
        wanted = {matchup.first.about for name in alone for matchup in self.differing(name)}
        if not wanted:
            return []
        both = zip(self.comparison.trials, self.outputs, strict=True)
        return [scores.batch_of(trial, self.comparison.judge, stored).only(wanted) for trial, stored in both]

    @cached_property
    def pairs(self) -> dict[str, list[Pair | None]]:
        """Each dimension's outcomes, aligned with the items. There is none where a check has abstained."""
        items = self.comparison.task_set.items
        return {
            name: [
                self._pair(matchups[item.item_id])
                if item.item_id in matchups and all(batch.applicable[name][place] for batch in self.batches)
                else None
                for place, item in enumerate(items)
            ]
            for name, matchups in self.by_dimension.items()
        }

    def probes(self, dimension: str) -> list[Matchup]:
        """Return the padding probes. They are needed only if the longer output wins, so most comparisons have none."""
        suspected = longer_wins([pair for pair in self.pairs[dimension] if pair])
        return padding_probes(self.differing(dimension)) if suspected and self.comparison.can_be_probed else []

    def judged(self, matchup: Matchup) -> Pair:
        a_first, b_first = (self._choices.get(self._key(ordered)) for ordered in (matchup, matchup.swapped))
        return judged_pair(a_first, b_first, (length_of(matchup.first), length_of(matchup.second)))

    def wanted(self, *, probes: bool) -> list[Matchup]:
        return [
            matchup
            for name in self.comparison.side_by_side
            for matchup in (self.probes if probes else self.differing)(name)
        ]

    def unjudged(self, matchups: Iterable[Matchup]) -> list[Call[Matchup]]:
        """Return a call for each order of each matchup that has no stored verdict."""
        keyed = ((self._key(ordered), ordered) for matchup in matchups for ordered in (matchup, matchup.swapped))
        return [Call(key, ordered.first.item.item_id, ordered) for key, ordered in keyed if key not in self._choices]

    def _pair(self, matchup: Matchup | None) -> Pair:
        if matchup is None:
            return Pair("unanswered")
        cases = matchup.first, matchup.second
        lengths = length_of(matchup.first), length_of(matchup.second)
        if matchup.identical:
            return Pair("identical", None, lengths)
        if matchup.first.dimension in self.comparison.side_by_side:
            return self.judged(matchup)
        a, b = (self._scores.get(self._key_of(case)) for case in cases)
        return scored_pair(a, b, lengths)

    def _key(self, matchup: Matchup) -> str:
        keys = [self._key_of(case) for case in (matchup.first, matchup.second)]
        return digest(self._how_asked[matchup.first.dimension], keys)

    @cached_property
    def _key_of(self) -> Callable[[Case], str]:
        return judgment_keys(self.comparison.judge)

    @cached_property
    def _how_asked(self) -> dict[str, object]:
        """What can change a verdict, beyond what can change a label."""
        comparison, judge = self.comparison, self.comparison.judge
        if judge.kind == "model":
            rubric = comparison.workspace.config.rubric
            return {name: instructions(name, rubric[name], judge.prompt_text) for name in comparison.side_by_side}
        return dict.fromkeys(
            comparison.side_by_side, [judge.name, comparison.names] if judge.kind == "recorded" else None
        )

    @cached_property
    def _choices(self) -> dict[str, Choice]:
        rows = self.comparison.workspace.store.read(TABLE, self.comparison.folder).drop_nulls("choice")
        return dict(rows.unique("judgment_key", keep="first")["judgment_key", "choice"].rows())

    @cached_property
    def _scores(self) -> dict[str, float]:
        return {key: label.score for batch in self.batches for key, label in batch.labels.items()}


def is_complete(stored: Matchups) -> bool:
    if any(map(outputs.lacking, stored.comparison.trials, stored.outputs)) or any(
        batch.unscored for batch in stored.batches
    ):
        return False
    return not any(stored.unjudged(stored.wanted(probes=probes)) for probes in (False, True))


def run(comparison: PairwiseComparison, call_usage: CallUsage) -> None:
    """Run B, and judge the pairs. A's outputs must be stored already."""
    outputs.run(comparison.trials[1], call_usage)
    stored = Matchups.stored(comparison)
    if stored.batches:
        scores.run(stored.batches, call_usage)
    _judge(stored, stored.wanted(probes=False), call_usage)
    stored = Matchups(comparison, stored.outputs)
    _judge(stored, stored.wanted(probes=True), call_usage)


def estimate(comparison: PairwiseComparison) -> dict[str, Estimate]:
    """Estimate the calls that are still to be made.

    Whether padding is tried is known only once the pairs are judged.
    """
    from evalpipe.pairwise.run.verdicts import estimate_matchups

    def price(matchups: Iterable[Matchup]) -> Estimate:
        return estimate_matchups(comparison.workspace, comparison.judge, expected.unjudged(matchups))

    systems = scoring.estimate(list(comparison.trials), None)["system"]
    stored = zip(comparison.trials, Matchups.stored(comparison).outputs, strict=True)
    expected = Matchups(comparison, [{**given, **outputs.stand_ins(trial, given)} for trial, given in stored])
    judging = price(expected.wanted(probes=False)) + (
        scores.estimate(expected.batches) if expected.batches else Estimate()
    )
    if not comparison.can_be_probed:
        return {"system": systems, "judge": judging}
    probes = [
        padding_probes(expected.differing(name))
        if expected.unjudged(expected.differing(name))
        else expected.probes(name)
        for name in comparison.side_by_side
    ]
    return {"system": systems, "judge": judging, "padding_at_most": sum(map(price, probes), Estimate())}


def _judge(stored: Matchups, matchups: list[Matchup], call_usage: CallUsage) -> None:
    from evalpipe.pairwise.run.verdicts import judge_matchups

    comparison, calls = stored.comparison, stored.unjudged(matchups)
    call_usage.reused += 2 * len(matchups) - len(calls)
    if not calls:
        return
    answers = judge_matchups(comparison.workspace, comparison.judge, comparison.names, calls, call_usage)
    call_usage.missing.update(
        f"{comparison.judge.name}: {answer.value.why}" for answer in answers if isinstance(answer.value, Missing)
    )
    rows = [_verdicts_row(comparison, call, answer) for call, answer in zip(calls, answers, strict=True)]
    comparison.workspace.store.append(TABLE, rows, comparison.folder)


def _verdicts_row(comparison: PairwiseComparison, call: Call[Matchup], answer: Answer) -> dict[str, Any]:
    ids, matchup = {trial.system.name: trial.system.system_id for trial in comparison.trials}, call.request
    row = {
        "set_version": comparison.task_set.version,
        "judge": comparison.judge.name,
        "judge_version": comparison.judge.version,
        "item_id": call.item_id,
        "dimension": matchup.first.dimension,
        "first_id": ids[matchup.first.system_name],
        "second_id": ids[matchup.second.system_name],
        "padded": matchup.padded,
        "cost_usd": answer.cost_usd,
        "judgment_key": call.key,
        "created_at": now(),
    }
    if isinstance(answer.value, Missing):
        return row | {"reason": answer.value.why, "reply": answer.value.reply}
    return row | {"choice": answer.value["label"], "reason": answer.value.get("reason")}
