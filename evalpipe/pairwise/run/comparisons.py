"""Two systems' outputs judged side by side on the open items. A verdict is reused; a missing one never is."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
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
class Comparison:
    """What a contest's judge has to decide, given these outputs, and what the store held of that when it was read."""

    contest: PairwiseComparison
    outputs: list[Mapping[str, Output]]

    @classmethod
    def stored(cls, contest: PairwiseComparison) -> "Comparison":
        return cls(contest, [outputs.load(trial) for trial in contest.trials])

    @cached_property
    def matchups(self) -> dict[str, dict[str, Matchup | None]]:
        """By dimension and item that it applies to, with A first. None where a system gave nothing to judge."""
        task_set, names, retired = self.contest.task_set, self.contest.names, self.contest.judge.retired
        applicable = [scores.applicability(task_set, own) for own in self.outputs]
        found: dict[str, dict[str, Matchup | None]] = {name: {} for name in applicable[0] if name not in retired}
        for place, item in enumerate(task_set.items):
            given = [output for own in self.outputs if (output := own.get(item.item_id)) and output.answered]
            for name in (name for name in found if all(flags[name][place] for flags in applicable)):
                cases = [Case(item, output, name, system) for output, system in zip(given, names, strict=False)]
                found[name][item.item_id] = Matchup(cases[0], cases[1]) if len(cases) == 2 else None
        return found

    def differing(self, dimension: str) -> list[Matchup]:
        return [one for one in self.matchups[dimension].values() if one and not one.identical]

    @cached_property
    def sheets(self) -> list[scores.ScoringBatch]:
        """The outputs that are labelled one at a time."""
        alone = [name for name in self.matchups if name not in self.contest.side_by_side]
        wanted = {(name, one.first.item.item_id) for name in alone for one in self.differing(name)}
        if not wanted:
            return []
        both = zip(self.contest.trials, self.outputs, strict=True)
        return [
            replace(sheet, cases=[one for one in sheet.cases if (one[1].dimension, one[1].item.item_id) in wanted])
            for sheet in (scores.batch_of(trial, self.contest.judge, own) for trial, own in both)
        ]

    @cached_property
    def pairs(self) -> dict[str, list[Pair | None]]:
        """By dimension, aligned with the items."""
        items = self.contest.task_set.items
        return {
            name: [self._pair(own[item.item_id]) if item.item_id in own else None for item in items]
            for name, own in self.matchups.items()
        }

    def probes(self, dimension: str) -> list[Matchup]:
        """Padding is tried only where the longer output wins, so most comparisons pay nothing for it."""
        suspected = longer_wins([pair for pair in self.pairs[dimension] if pair])
        return padding_probes(self.differing(dimension)) if suspected and self.contest.can_be_probed else []

    def judged(self, matchup: Matchup) -> Pair:
        a_first, b_first = (self._choices.get(self._key(one)) for one in (matchup, matchup.swapped))
        return judged_pair(a_first, b_first, (length_of(matchup.first), length_of(matchup.second)))

    def wanted(self, *, probes: bool) -> list[Matchup]:
        return [one for name in self.contest.side_by_side for one in (self.probes if probes else self.differing)(name)]

    def unjudged(self, matchups: Iterable[Matchup]) -> list[Call[Matchup]]:
        """In both orders."""
        keyed = ((self._key(one), one) for matchup in matchups for one in (matchup, matchup.swapped))
        return [Call(key, one.first.item.item_id, one) for key, one in keyed if key not in self._choices]

    def _pair(self, matchup: Matchup | None) -> Pair:
        if matchup is None:
            return Pair("unanswered")
        cases = matchup.first, matchup.second
        lengths = length_of(matchup.first), length_of(matchup.second)
        if matchup.identical:
            return Pair("identical", None, lengths)
        if matchup.first.dimension in self.contest.side_by_side:
            return self.judged(matchup)
        a, b = (self._scores.get(self._key_of(case)) for case in cases)
        return scored_pair(a, b, lengths)

    def _key(self, matchup: Matchup) -> str:
        keys = [self._key_of(case) for case in (matchup.first, matchup.second)]
        return digest(self._how_asked[matchup.first.dimension], keys)

    @cached_property
    def _key_of(self) -> Callable[[Case], str]:
        return judgment_keys(self.contest.judge)

    @cached_property
    def _how_asked(self) -> dict[str, object]:
        """What can change a verdict, beyond what can change a label."""
        contest, judge = self.contest, self.contest.judge
        if judge.kind == "model":
            rubric = contest.workspace.config.rubric
            return {name: instructions(name, rubric[name], judge.prompt_text) for name in contest.side_by_side}
        return dict.fromkeys(contest.side_by_side, [judge.name, contest.names] if judge.kind == "recorded" else None)

    @cached_property
    def _choices(self) -> dict[str, Choice]:
        rows = self.contest.workspace.store.read(TABLE, self.contest.folder).drop_nulls("choice")
        return dict(rows.unique("judgment_key", keep="first")["judgment_key", "choice"].rows())

    @cached_property
    def _scores(self) -> dict[str, float]:
        return {key: label.score for sheet in self.sheets for key, label in sheet.labels.items()}


def is_complete(found: Comparison) -> bool:
    if any(map(outputs.lacking, found.contest.trials, found.outputs)) or any(one.unscored for one in found.sheets):
        return False
    return not any(found.unjudged(found.wanted(probes=probes)) for probes in (False, True))


def run(contest: PairwiseComparison, call_usage: CallUsage) -> None:
    """A's outputs must be there already."""
    outputs.run(contest.trials[1], call_usage)
    found = Comparison.stored(contest)
    if found.sheets:
        scores.run(found.sheets, call_usage)
    _judge(found, found.wanted(probes=False), call_usage)
    found = Comparison(contest, found.outputs)
    _judge(found, found.wanted(probes=True), call_usage)


def estimate(contest: PairwiseComparison) -> dict[str, Estimate]:
    """The calls still to be made. Whether padding is to be tried is known only once the pairs are judged."""
    from evalpipe.pairwise.verdicts import estimate_matchups

    def price(matchups: Iterable[Matchup]) -> Estimate:
        return estimate_matchups(contest.workspace, contest.judge, found.unjudged(matchups))

    systems = scoring.estimate(list(contest.trials), None)["system"]
    stored = zip(contest.trials, Comparison.stored(contest).outputs, strict=True)
    found = Comparison(contest, [{**own, **outputs.stand_ins(trial, own)} for trial, own in stored])
    judging = price(found.wanted(probes=False)) + (scores.estimate(found.sheets) if found.sheets else Estimate())
    if not contest.can_be_probed:
        return {"system": systems, "judge": judging}
    probes = [
        padding_probes(found.differing(name)) if found.unjudged(found.differing(name)) else found.probes(name)
        for name in contest.side_by_side
    ]
    return {"system": systems, "judge": judging, "padding_at_most": sum(map(price, probes), Estimate())}


def _judge(found: Comparison, matchups: list[Matchup], call_usage: CallUsage) -> None:
    from evalpipe.pairwise.verdicts import judge_matchups

    contest, calls = found.contest, found.unjudged(matchups)
    call_usage.reused += 2 * len(matchups) - len(calls)
    if not calls:
        return
    answers = judge_matchups(contest.workspace, contest.judge, contest.names, calls, call_usage)
    call_usage.missing.update(
        f"{contest.judge.name}: {one.value.why}" for one in answers if isinstance(one.value, Missing)
    )
    rows = [_row(contest, call, answer) for call, answer in zip(calls, answers, strict=True)]
    contest.workspace.store.append(TABLE, rows, contest.folder)


def _row(contest: PairwiseComparison, call: Call[Matchup], answer: Answer) -> dict[str, Any]:
    ids, matchup = {trial.system.name: trial.system.system_id for trial in contest.trials}, call.request
    row = {
        "set_version": contest.task_set.version,
        "judge": contest.judge.name,
        "judge_version": contest.judge.version,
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
