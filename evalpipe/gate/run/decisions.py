"""The verdict on a question, from what the store holds. It calls nothing, and trusts no run to have done its part."""

from dataclasses import asdict, replace
from typing import Any

from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.checks.summary import rules_of
from evalpipe.gate.run import findings, provenance, release_verdicts, scoring, seal, staging
from evalpipe.gate.run.findings import Observations
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.version import rule_version
from evalpipe.identity import digest
from evalpipe.judging.run import qualification, scores
from evalpipe.judging.run.panel import Panel
from evalpipe.results import as_json
from evalpipe.store.retirements import on_retired
from evalpipe.store.store import now
from evalpipe.systems.run import fresh, outputs
from evalpipe.systems.run.trials import Trial
from evalpipe.tasksets.run import adversarial
from evalpipe.tasksets.run.task_sets import WithStandIns


def judge_both(request: GateRequest, call_usage: CallUsage) -> None:
    """Run the baseline and judge both systems, unless checks or budgets have already decided."""
    if not request.compares or release_verdicts.standing_answer(request) or findings.is_blocked(request):
        return
    for draw in request.draws:
        if draw.system != request.candidate.system:
            outputs.run(draw, call_usage)
    if panel := request.panel:
        _judge(request, panel, call_usage)
        findings.retry_falls(request, panel, call_usage)


def _judge(request: GateRequest, panel: Panel, call_usage: CallUsage) -> None:
    if request.in_rounds:
        staging.judge(request, panel, call_usage)
    else:
        for judge in panel.judges:
            scoring.judge_trials(request.draws, judge, call_usage)
    if any(map(request.second_draws, request.trials[::2])):
        (second := findings.second_draw(request, panel)).make(call_usage)
        if second.needs_every_pair:
            _judge(replace(request, staged=False), panel, call_usage)


def qualify(request: GateRequest, call_usage: CallUsage) -> None:
    """Hold the judges against people's labels where that is still to be done, on the same condition."""
    undecided = request.panel.undecided() if request.panel else []
    if undecided and not findings.is_blocked(request):
        for standing, dimensions in undecided:
            qualification.run(standing, dimensions, call_usage)


def estimate(request: GateRequest) -> dict[str, Estimate]:
    """The calls still to be made. A release's are reckoned from the open items, so that the seal stays shut."""
    if request.settled():
        return {"system": Estimate(), "judge": Estimate()}
    trials = request.draws if request.compares else []
    found = _estimate_of(request, trials, [draw for draw in request.candidate_draws if draw not in trials])
    for standing, dimensions in request.panel.undecided() if request.panel else ():
        sheets = scores.batches_of(trials, standing.judge)
        found["judge"] += qualification.estimate(standing, dimensions, {key for one in sheets for key, _ in one.cases})
    return found


def estimate_second_draw(request: GateRequest) -> Estimate:
    """The most that it can add, which is if every cell would block."""
    others = request.trials[::2] if request.judge and not request.settled() else []
    draws = [draw for other in others if other.can_repeat for draw in request.second_draws(other)]
    return sum(_estimate_of(request, draws, []).values(), Estimate())


def run(request: GateRequest) -> dict[str, Any]:
    """Decide and record. The result is what `gate --json` prints, but for the calls."""
    if standing := release_verdicts.standing_answer(request):
        return standing
    answer, settled, compared = answered(request)
    _record(request, answer, settled, compared)
    return answer


def answered(request: GateRequest) -> tuple[dict[str, Any], bool, provenance.Compared]:
    """The answer, unrecorded, whether no evidence was missing from it, and the pairs that it rests on."""
    found = findings.of(request)
    settled = found.is_complete and bool(found.evidence.has_outputs.all())
    return answer_from(request, found), settled, {"baseline": found.evidence.pairs, "floor": found.floor_pairs}


def answer_from(request: GateRequest, found: Observations) -> dict[str, Any]:
    judge, candidate, evidence = request.judge, request.candidate, found.evidence
    decision, floor_cells = findings.decision_on(request, found)
    floor = None
    if floor_cells is not None:
        floor = as_json(request.trials[2].system.described(judge.version if judge else None)) | {
            "cells": [asdict(cell) for cell in floor_cells]
        }
    # Predictions have figures of their own for the sealed items, and no scores to set beside the open ones'.
    on_seal, seal_notes = seal.report(candidate, evidence if judge else request.screened) if request.tag else (None, [])
    older = adversarial.stale(candidate.task_set, candidate.system.prompt_mark)
    retired = judge.retired if judge else {}
    every_output = [output for own in evidence.repeats for output in own]
    return {
        "verdict": decision.verdict,
        "task_set": candidate.task_set.version,
        "release": request.tag,
        "rule_version": rule_version(),
        "staged": request.in_rounds,
        "repeats": request.repeats,
        "candidate": as_json(candidate.system.described(judge.version if judge else None)),
        "baseline": as_json(request.baseline.system.described(judge.version if judge else None)),
        "judge": judge and {"name": judge.name, "version": judge.version},
        "items": len(evidence.items),
        "outputs": sum(output is not None for output in every_output) + found.other_outputs,
        "judgments": found.judgments,
        **asdict(decision),
        "checks": as_json(evidence.checks),
        "rules": as_json(rules_of(request.workspace, retired)),
        "predictions": found.predictions,
        "floor": floor,
        "seal": on_seal,
        "contaminated": [
            {"item_id": one.item_id, "source": one.source} for one in request.contaminated if not one.sealed
        ],
        "older_adversarial_items": older,
        "retired": retired,
        "loosened_rules": [asdict(loosening) for loosening in request.loosenings],
        "notes": [
            *(loosening.note for loosening in request.loosenings),
            *on_retired(retired),
            *found.on_pairs,
            *decision.notes,
            *outputs.on_failures(candidate, every_output),
            *fresh.on_age(request.trials),
            *found.on_method,
            *adversarial.on_stale(older),
            *seal_notes,
        ],
    }


def _estimate_of(request: GateRequest, judged: list[Trial], unjudged: list[Trial]) -> dict[str, Estimate]:
    found, task_set = {"system": Estimate(), "judge": Estimate()}, request.candidate.task_set
    for side in [task_set, *([WithStandIns(request.workspace, task_set.about)] if request.tag else [])]:
        for draws, judges in ((judged, request.panel.judges if request.panel else [None]), (unjudged, [None])):
            each = [
                scoring.estimate([replace(one, task_set=side) for one in draws], judge) for judge in judges if draws
            ]
            found["system"] += each[0]["system"] if each else Estimate()
            found["judge"] += sum((one["judge"] for one in each), Estimate())
    return found


def _record(request: GateRequest, answer: dict[str, Any], settled: bool, compared: provenance.Compared) -> None:
    decision_id = digest(request.digest, answer)
    if any(row["decision_id"] == decision_id for row in request.answers()):
        return
    judge, task_set = request.judge, request.candidate.task_set
    row = {
        "decision_id": decision_id,
        "decided_at": now(),
        "verdict": answer["verdict"],
        "set_version": task_set.version,
        "set_digest": task_set.about.set_digest,
        "candidate": request.candidate.system.name,
        "candidate_id": request.candidate.system.system_id,
        "baseline": request.baseline.system.name,
        "baseline_id": request.baseline.system.system_id,
        "judge": judge and judge.name,
        "judge_version": judge and judge.version,
        "policy": request.workspace.config.gate.model_dump(),
        "tag": request.tag,
        "question": request.digest,
        "settled": settled,
        "decision": answer,
        "grounds": provenance.described(request, judged=bool(answer["judgments"])),
    }
    provenance.save(request, decision_id, compared)
    request.workspace.store.append("decisions", [row], request.folder)
