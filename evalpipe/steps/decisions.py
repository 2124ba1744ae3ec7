"""The verdict on a question, from what the store holds. It calls nothing, and trusts no run to have done its part."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from evalpipe.calls.tally import Estimate, Tally
from evalpipe.checks.summary import rules_of
from evalpipe.config.project import LOGGED
from evalpipe.gate.applicability import escaped
from evalpipe.gate.decision import Decision
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.floor import decide_with_floor
from evalpipe.gate.groups import Groups
from evalpipe.gate.rule import blocked_before_judging, decide
from evalpipe.identity import digest
from evalpipe.steps import (
    adversarial,
    check_results,
    grounds,
    outputs,
    predictions,
    qualification,
    scores,
    scoring,
    seal,
)
from evalpipe.steps.pairs import can_retry, pairs_of, unpaired, ways_out
from evalpipe.steps.questions import Question
from evalpipe.steps.task_sets import WithStandIns
from evalpipe.steps.trials import Trial, described
from evalpipe.store.store import Store, now

_OTHERS = ("baseline", "floor")


def judge_both(question: Question, tally: Tally) -> None:
    """Run the baseline and judge both systems, unless checks or budgets have already decided."""
    if question.compares and not _is_blocked(question):
        for trial in question.trials:
            if trial is not question.candidate:
                outputs.run(trial, tally)
        for judge in question.panel.judges if question.panel else ():
            scoring.judge_trials(question.trials, judge, tally)


def qualify(question: Question, tally: Tally) -> None:
    """Hold the judges against people's labels where that is still to be done, on the same condition."""
    undecided = question.panel.undecided() if question.panel else []
    if undecided and not _is_blocked(question):
        for standing, dimensions in undecided:
            qualification.run(standing, dimensions, tally)


def estimate(question: Question) -> dict[str, Estimate]:
    """The calls still to be made. A release's are reckoned from the open items, so that the seal stays shut."""
    if question.settled():
        return {"system": Estimate(), "judge": Estimate()}
    trials = question.trials if question.compares else [question.candidate]
    found = _scoring_estimate(question, trials)
    for standing, dimensions in question.panel.undecided() if question.panel else ():
        sheets = [scores.sheet_of(trial, standing.judge, outputs.load(trial)) for trial in trials]
        found["judge"] += qualification.estimate(standing, dimensions, {key for one in sheets for key, _ in one.cases})
    if question.tag is None:
        return found
    blind = WithStandIns(question.project, question.candidate.task_set.about)
    sealed = _scoring_estimate(question, [replace(trial, task_set=blind) for trial in trials])
    return {role: found[role] + sealed[role] for role in found}


def run(question: Question) -> dict[str, Any]:
    """Decide and record. The result is what `gate --json` prints, but for the calls."""
    answer, settled, compared = answered(question)
    _record(question, answer, settled, compared)
    return answer


def answered(question: Question) -> tuple[dict[str, Any], bool, grounds.Compared]:
    """The answer, unrecorded, whether no evidence was missing from it, and the pairs that it rests on."""
    project, judge, candidate, baseline = question.project, question.judge, question.candidate, question.baseline
    evidence, sheets = _before_judging(question), []
    blocked = blocked_before_judging(evidence, project.config.gate)
    panel = None if blocked else question.panel
    on_judges: list[str] = []
    if panel:
        sheets = [scores.sheet_of(trial, panel.first, outputs.load(trial)) for trial in question.trials]
        sheets, on_judges = panel.settle(sheets)
        evidence = replace(_with_pairs(evidence, question, sheets), unqualified=panel.unqualified())
    on_seal, seal_notes = seal.report(candidate, evidence) if question.tag else (None, [])
    floor_pairs = _pairs(question, sheets[2], sheets[1]) if len(sheets) > 2 else {}
    predictors = (
        [] if blocked else predictions.predictors(question.trials, {one.item_id for one in question.contaminated})
    )
    predicted, on_predictions = predictions.compared(*predictors[:2]) if predictors else (None, [])
    if predictors:
        evidence = predictors[1].truth.weighed(evidence, predictors[1].against(predictors[0]))
        floor_pairs = predictors[1].against(predictors[2]) if len(predictors) > 2 else {}
    decision, floor = _decide(question, evidence, floor_pairs)
    older = adversarial.stale(candidate.task_set, candidate.system)
    answer = {
        "verdict": decision.verdict,
        "task_set": candidate.task_set.version,
        "release": question.tag,
        "candidate": described(candidate, judge),
        "baseline": described(baseline, judge),
        "judge": judge and {"name": judge.name, "version": judge.version},
        "items": len(evidence.items),
        "outputs": sum(output is not None for output in evidence.outputs)
        + sum(len(one.outputs) for one in (sheets or predictors)[::2]),
        "judgments": sum(len(sheet.cases) for sheet in sheets),
        **asdict(decision),
        "checks": check_results.described(evidence.checks),
        "rules": rules_of(project),
        "predictions": predicted,
        "floor": floor,
        "seal": on_seal,
        "contaminated": [
            {"item_id": one.item_id, "source": one.source} for one in question.contaminated if not one.sealed
        ],
        "older_adversarial_items": older,
        "notes": [
            *_unpaired(sheets),
            *decision.notes,
            *outputs.on_failures(candidate, evidence.outputs),
            *on_judges,
            *on_predictions,
            *adversarial.on_stale(older),
            *seal_notes,
        ],
    }
    settled = None not in evidence.outputs and all(map(_is_complete, sheets)) and not (panel and panel.undecided())
    settled = settled and all(one.is_complete for one in predictors)
    return answer, settled, {"baseline": evidence.pairs, "floor": floor_pairs}


def _decide(
    question: Question, evidence: Evidence, floor_pairs: dict[str, Pairs]
) -> tuple[Decision, dict[str, Any] | None]:
    """The decision, and the comparison with the floor if one was made."""
    policy = question.project.config.gate
    if not floor_pairs:
        return decide(evidence, policy), None
    floor = question.trials[2]
    decision, cells = decide_with_floor(evidence, floor.system.name, floor_pairs, policy)
    return decision, described(floor, question.judge) | {"cells": [asdict(cell) for cell in cells]}


def _with_pairs(evidence: Evidence, question: Question, sheets: list[scores.Sheet]) -> Evidence:
    baseline, candidate = sheets[:2]
    return replace(
        evidence,
        pairs=_pairs(question, baseline, candidate),
        doubts=list(escaped(Groups(evidence.items, evidence.slices), baseline.applicable, candidate.applicable)),
        ways_out=[way for role, other in zip(_OTHERS, sheets[::2], strict=False) for way in ways_out(other, role)],
        can_retry=can_retry(sheets),
    )


def _pairs(question: Question, before: scores.Sheet, after: scores.Sheet) -> dict[str, Pairs]:
    return pairs_of(before, after, (one.item_id for one in question.contaminated))


def _unpaired(sheets: list[scores.Sheet]) -> Iterator[str]:
    for role, other in zip(_OTHERS, sheets[::2], strict=False):
        yield from unpaired(other, sheets[1], role)


def _scoring_estimate(question: Question, trials: list[Trial]) -> dict[str, Estimate]:
    found = scoring.estimate(trials, question.judge)
    for second in question.panel.judges[1:] if question.panel else ():
        found["judge"] += scoring.estimate(trials, second)["judge"]
    return found


def _is_blocked(question: Question) -> bool:
    return blocked_before_judging(_before_judging(question), question.project.config.gate)


def _before_judging(question: Question) -> Evidence:
    trial = question.candidate
    stored, task_set = outputs.load(trial), trial.task_set
    own = [stored.get(item.item_id) for item in task_set.items]
    checks = check_results.run(trial, stored)
    return Evidence(
        task_set.items, task_set.slices, {}, checks, own, release=task_set.unsealed, contaminated=question.contaminated
    )


def _is_complete(sheet: scores.Sheet) -> bool:
    has_outputs = sheet.trial.system.kind == LOGGED or len(sheet.outputs) == len(sheet.trial.task_set.items)
    return has_outputs and not sheet.unscored


def _record(question: Question, answer: dict[str, Any], settled: bool, compared: grounds.Compared) -> None:
    decision_id = digest(question.digest, answer)
    if any(row["decision_id"] == decision_id for row in question.answers()):
        return
    judge, task_set = question.judge, question.candidate.task_set
    row = {
        "decision_id": decision_id,
        "decided_at": now(),
        "verdict": answer["verdict"],
        "set_version": task_set.version,
        "set_digest": task_set.about["set_digest"],
        "candidate": question.candidate.system.name,
        "candidate_id": question.candidate.system.system_id,
        "baseline": question.baseline.system.name,
        "baseline_id": question.baseline.system.system_id,
        "judge": judge and judge.name,
        "judge_version": judge and judge.version,
        "policy": question.project.config.gate.model_dump(),
        "tag": question.tag,
        "question": question.digest,
        "settled": settled,
        "decision": answer,
        "grounds": grounds.described(question, judged=bool(answer["judgments"])),
    }
    grounds.save(question, decision_id, compared)
    Store.of(question.project).append("decisions", [row], question.folder)
