"""The verdict on a request, and its row in `decisions`. It calls nothing, and trusts no run to have done its part."""

from evalpipe.checks.summary import rules_of
from evalpipe.gate import cases, unlogged_calls, untested_tools
from evalpipe.gate.claim import claim, is_proven
from evalpipe.gate.result import ContaminatedItem, FloorComparison, GateResult
from evalpipe.gate.run import changed_baseline, own_reference, provenance, release_rules, release_verdicts, seal
from evalpipe.gate.run.assessment import Assessment, assess
from evalpipe.gate.run.findings import with_examples
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.version import rule_version
from evalpipe.identity import digest
from evalpipe.results import as_json
from evalpipe.store.retirements import on_retired
from evalpipe.store.store import now
from evalpipe.systems.run import fresh, outputs
from evalpipe.tasksets.run import adversarial


def decide(request: GateRequest, assessment: Assessment | None = None) -> GateResult:
    """Give the verdict and record it. `assessment` spares working it out again, if the store has not changed since."""
    if standing := release_verdicts.standing_result(request):
        return standing
    assessment = assessment or assess(request)
    result = result_of(assessment)
    _record(assessment, result)
    return result


def result_of(assessment: Assessment) -> GateResult:
    request, evidence, decision = assessment.request, assessment.evidence, assessment.decision
    judge, candidate = request.judge, request.candidate
    judge_version, retired = (judge.version, judge.retired) if judge else (None, {})
    floor = None
    if request.floor and assessment.floor_cells is not None:
        floor = FloorComparison(**vars(request.floor.system.described(judge_version)), cells=assessment.floor_cells)
    # Predictions have figures of their own for the sealed items, and no scores to set beside the open ones'.
    sealed = seal.summarise(candidate, evidence if judge else request.screened) if request.tag else None
    older = adversarial.stale(candidate.task_set, candidate.system.prompt_mark)
    candidate_outputs = [output for repeat in evidence.repeats for output in repeat]
    every_cell = [*decision.cells, *(floor.cells if floor else ())]
    baseline = request.baseline.system.name
    against = "its earlier attempt" if baseline == candidate.system.name else baseline
    against += f" or the floor {floor.name}" if floor else ""
    reserve_items = sum(item.subset == "reserve" for item in evidence.items)
    looser = release_rules.loosened_for_the_run(request.workspace)
    command = "shadow" if request.live_traffic else "gate"
    on_reference = own_reference.notes(request.baseline, judge, command, [candidate.system.name], request.tag)
    return GateResult(
        verdict=decision.verdict,
        proven=is_proven(decision, every_cell),
        claim=claim(decision, every_cell, against, evidence.for_more_pairs),
        task_set=candidate.task_set.version,
        release=request.tag,
        rule_version=rule_version(),
        staged=request.staged,
        repeats=request.repeats,
        candidate=candidate.system.described(judge_version),
        baseline=request.baseline.system.described(judge_version),
        judge=judge.described if judge else None,
        items=len(evidence.items) - reserve_items,
        reserve_items=reserve_items,
        outputs=sum(output is not None for output in candidate_outputs) + assessment.other_outputs,
        judgments=assessment.judgments,
        reasons=with_examples(decision.reasons, assessment.findings),
        cells=decision.cells,
        budgets=decision.budgets,
        would_decide=decision.would_decide,
        falls=decision.falls,
        checks=tuple(evidence.checks),
        rules=rules_of(request.workspace, retired),
        predictions=assessment.predictions,
        floor=floor,
        seal=sealed,
        contaminated=tuple(
            ContaminatedItem(item.item_id, item.source) for item in request.contaminated if not item.sealed
        ),
        cases=cases.changes(evidence, candidate.task_set.about.cases or candidate.task_set.cases_beside),
        older_adversarial_items=tuple(older),
        retired=retired,
        loosened_rules=tuple(request.loosenings),
        loosened_for_the_run=looser,
        notes=(
            *(loosening.note for loosening in request.loosenings),
            *([f"This run is on looser terms than evalpipe.yaml: {'; '.join(looser)}."] if looser else ()),
            *changed_baseline.notes(request.baseline, request.floor, request.tag),
            *(on_reference if evidence.pairs else ()),
            *on_retired(retired),
            *assessment.notes_on_pairs,
            *decision.notes,
            *outputs.on_failures(candidate, candidate_outputs),
            *unlogged_calls.notes(candidate.system.name, candidate_outputs),
            *unlogged_calls.notes(request.baseline.system.name, outputs.load(request.baseline).values()),
            *fresh.on_age([*request.others.values(), candidate]),
            *assessment.notes_on_method,
            *(untested_tools.notes(evidence.items) if decision.verdict == "promote" else ()),
            *cases.notes(evidence.items),
            *adversarial.on_stale(older),
            *(seal.notes(sealed, candidate.task_set.version) if sealed else ()),
        ),
    )


def _record(assessment: Assessment, result: GateResult) -> None:
    request, stored_result = assessment.request, as_json(result)
    decision_id = digest(request.digest, stored_result)
    if earlier := request.contradicting(result.verdict):
        decision_id = digest(decision_id, earlier.decision_id)
    elif any(as_json(stored.result) == stored_result for stored in request.stored_decisions()):
        return
    row = {
        "decision_id": decision_id,
        "decided_at": now(),
        "verdict": result.verdict,
        "set_version": result.task_set,
        "set_digest": request.candidate.task_set.about.set_digest,
        "candidate": result.candidate.name,
        "candidate_id": result.candidate.system_id,
        "baseline": result.baseline.name,
        "baseline_id": result.baseline.system_id,
        "judge": result.judge and result.judge.name,
        "judge_version": result.judge and result.judge.version,
        "policy": request.workspace.config.gate.model_dump(),
        "tag": request.tag,
        "question": request.digest,
        "settled": assessment.is_settled,
        "decision": stored_result,
        "grounds": provenance.as_stored_json(request, judged=bool(result.judgments)),
    }
    provenance.save(request, decision_id, assessment.evidence, assessment.floor_pairs)
    request.workspace.store.append("decisions", [row], request.folder)
