"""The verdict on a question, from what the store holds. It calls nothing, and trusts no run to have done its part."""

from dataclasses import asdict, replace
from typing import Any

from evalpipe.calls.tally import Estimate, Tally
from evalpipe.checks.run import check_results
from evalpipe.checks.summary import rules_of
from evalpipe.gate.run import findings, provenance, release_verdicts, scoring, seal, staging
from evalpipe.gate.run.findings import Findings
from evalpipe.gate.run.gate_requests import Question
from evalpipe.gate.version import rule_version
from evalpipe.identity import digest
from evalpipe.judging.run import qualification, scores
from evalpipe.judging.run.panel import Panel
from evalpipe.store.retirements import on_retired
from evalpipe.store.store import Store, now
from evalpipe.systems.run import fresh, outputs
from evalpipe.systems.run.trials import Trial, described
from evalpipe.tasksets.run import adversarial
from evalpipe.tasksets.run.task_sets import WithStandIns


def judge_both(question: Question, tally: Tally) -> None:
    """Run the baseline and judge both systems, unless checks or budgets have already decided."""
    if not question.compares or release_verdicts.standing_answer(question) or findings.is_blocked(question):
        return
    for draw in question.draws:
        if draw.system != question.candidate.system:
            outputs.run(draw, tally)
    if panel := question.panel:
        _judge(question, panel, tally)
        findings.retry_falls(question, panel, tally)


def _judge(question: Question, panel: Panel, tally: Tally) -> None:
    if question.in_rounds:
        staging.judge(question, panel, tally)
    else:
        for judge in panel.judges:
            scoring.judge_trials(question.draws, judge, tally)
    if any(map(question.second_draws, question.trials[::2])):
        (second := findings.second_draw(question, panel)).make(tally)
        if second.needs_every_pair:
            _judge(replace(question, staged=False), panel, tally)


def qualify(question: Question, tally: Tally) -> None:
    """Hold the judges against people's labels where that is still to be done, on the same condition."""
    undecided = question.panel.undecided() if question.panel else []
    if undecided and not findings.is_blocked(question):
        for standing, dimensions in undecided:
            qualification.run(standing, dimensions, tally)


def estimate(question: Question) -> dict[str, Estimate]:
    """The calls still to be made. A release's are reckoned from the open items, so that the seal stays shut."""
    if question.settled():
        return {"system": Estimate(), "judge": Estimate()}
    trials = question.draws if question.compares else []
    found = _estimate_of(question, trials, [draw for draw in question.candidate_draws if draw not in trials])
    for standing, dimensions in question.panel.undecided() if question.panel else ():
        sheets = scores.sheets_of(trials, standing.judge)
        found["judge"] += qualification.estimate(standing, dimensions, {key for one in sheets for key, _ in one.cases})
    return found


def estimate_second_draw(question: Question) -> Estimate:
    """The most that it can add, which is if every cell would block."""
    others = question.trials[::2] if question.judge and not question.settled() else []
    draws = [draw for other in others if other.can_repeat for draw in question.second_draws(other)]
    return sum(_estimate_of(question, draws, []).values(), Estimate())


def run(question: Question) -> dict[str, Any]:
    """Decide and record. The result is what `gate --json` prints, but for the calls."""
    if standing := release_verdicts.standing_answer(question):
        return standing
    answer, settled, compared = answered(question)
    _record(question, answer, settled, compared)
    return answer


def answered(question: Question) -> tuple[dict[str, Any], bool, provenance.Compared]:
    """The answer, unrecorded, whether no evidence was missing from it, and the pairs that it rests on."""
    found = findings.of(question)
    settled = found.is_complete and bool(found.evidence.has_outputs.all())
    return answer_from(question, found), settled, {"baseline": found.evidence.pairs, "floor": found.floor_pairs}


def answer_from(question: Question, found: Findings) -> dict[str, Any]:
    judge, candidate, evidence = question.judge, question.candidate, found.evidence
    decision, floor_cells = findings.decision_on(question, found)
    floor = None
    if floor_cells is not None:
        floor = described(question.trials[2], judge.version if judge else None) | {
            "cells": [asdict(cell) for cell in floor_cells]
        }
    # Predictions have figures of their own for the sealed items, and no scores to set beside the open ones'.
    on_seal, seal_notes = (
        seal.report(candidate, evidence if judge else question.screened) if question.tag else (None, [])
    )
    older = adversarial.stale(candidate.task_set, candidate.system.prompt_mark)
    retired = judge.retired if judge else {}
    every_output = [output for own in evidence.repeats for output in own]
    return {
        "verdict": decision.verdict,
        "task_set": candidate.task_set.version,
        "release": question.tag,
        "rule_version": rule_version(),
        "staged": question.in_rounds,
        "repeats": question.repeats,
        "candidate": described(candidate, judge.version if judge else None),
        "baseline": described(question.baseline, judge.version if judge else None),
        "judge": judge and {"name": judge.name, "version": judge.version},
        "items": len(evidence.items),
        "outputs": sum(output is not None for output in every_output) + found.other_outputs,
        "judgments": found.judgments,
        **asdict(decision),
        "checks": check_results.described(evidence.checks),
        "rules": rules_of(question.project, retired),
        "predictions": found.predictions,
        "floor": floor,
        "seal": on_seal,
        "contaminated": [
            {"item_id": one.item_id, "source": one.source} for one in question.contaminated if not one.sealed
        ],
        "older_adversarial_items": older,
        "retired": retired,
        "loosened_rules": [asdict(loosening) for loosening in question.loosenings],
        "notes": [
            *(loosening.note for loosening in question.loosenings),
            *on_retired(retired),
            *found.on_pairs,
            *decision.notes,
            *outputs.on_failures(candidate, every_output),
            *fresh.on_age(question.trials),
            *found.on_method,
            *adversarial.on_stale(older),
            *seal_notes,
        ],
    }


def _estimate_of(question: Question, judged: list[Trial], unjudged: list[Trial]) -> dict[str, Estimate]:
    found, task_set = {"system": Estimate(), "judge": Estimate()}, question.candidate.task_set
    for side in [task_set, *([WithStandIns(question.project, task_set.about)] if question.tag else [])]:
        for draws, judges in ((judged, question.panel.judges if question.panel else [None]), (unjudged, [None])):
            each = [
                scoring.estimate([replace(one, task_set=side) for one in draws], judge) for judge in judges if draws
            ]
            found["system"] += each[0]["system"] if each else Estimate()
            found["judge"] += sum((one["judge"] for one in each), Estimate())
    return found


def _record(question: Question, answer: dict[str, Any], settled: bool, compared: provenance.Compared) -> None:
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
        "grounds": provenance.described(question, judged=bool(answer["judgments"])),
    }
    provenance.save(question, decision_id, compared)
    Store.of(question.project).append("decisions", [row], question.folder)
