"""The verdict on a question, from what the store holds. It calls nothing, and trusts no run to have done its part."""

from dataclasses import asdict, replace
from typing import Any

from evalpipe.calls.tally import Estimate, Tally
from evalpipe.config.project import LOGGED
from evalpipe.gate.evidence import Evidence
from evalpipe.gate.rule import blocked_before_judging, decide
from evalpipe.identity import digest
from evalpipe.steps import check_results, outputs, scores, scoring
from evalpipe.steps.pairs import pairs_of, unpaired
from evalpipe.steps.qualification import unqualified
from evalpipe.steps.questions import Question
from evalpipe.steps.task_sets import WithStandIns
from evalpipe.steps.trials import described
from evalpipe.store.store import Store, now


def judge_both(question: Question, tally: Tally) -> None:
    """Run the baseline and judge both systems, unless checks or budgets have already decided."""
    if question.judge and not blocked_before_judging(_before_judging(question), question.project.config.gate):
        outputs.run(question.baseline, tally)
        scoring.judge_trials([question.baseline, question.candidate], question.judge, tally)


def estimate(question: Question) -> dict[str, Estimate]:
    """The calls still to be made. A release's are reckoned from the open items, so that the seal stays shut."""
    if question.settled():
        return {"system": Estimate(), "judge": Estimate()}
    trials = [question.candidate, question.baseline] if question.judge else [question.candidate]
    found = scoring.estimate(trials, question.judge)
    if question.tag is None:
        return found
    blind = WithStandIns(question.project, question.candidate.task_set.about)
    sealed = scoring.estimate([replace(trial, task_set=blind) for trial in trials], question.judge)
    return {role: found[role] + sealed[role] for role in found}


def run(question: Question) -> dict[str, Any]:
    """Decide and record. The result is what `gate --json` prints, but for the calls."""
    project, judge, candidate, baseline = question.project, question.judge, question.candidate, question.baseline
    evidence, sheets = _before_judging(question), []
    blocked = blocked_before_judging(evidence, project.config.gate)
    if judge and not blocked:
        sheets = [scores.sheet_of(trial, judge, outputs.load(trial)) for trial in (baseline, candidate)]
        evidence = replace(evidence, pairs=pairs_of(*sheets), unqualified=unqualified(project, judge))
    decision = decide(evidence, project.config.gate)
    answer = {
        "verdict": decision.verdict,
        "task_set": candidate.task_set.version,
        "release": question.tag,
        "candidate": described(candidate, judge),
        "baseline": described(baseline, judge),
        "judge": judge and {"name": judge.name, "version": judge.version},
        "items": len(evidence.items),
        "outputs": sum(output is not None for output in evidence.outputs) + (len(sheets[0].outputs) if sheets else 0),
        "judgments": sum(len(sheet.cases) for sheet in sheets),
        **asdict(decision),
        "checks": check_results.described(evidence.checks),
        "notes": [*(unpaired(*sheets) if sheets else ()), *decision.notes],
    }
    settled = None not in evidence.outputs and all(map(_is_complete, sheets))
    _record(question, answer, settled)
    return answer


def _before_judging(question: Question) -> Evidence:
    trial = question.candidate
    stored, task_set = outputs.load(trial), trial.task_set
    own = [stored.get(item.item_id) for item in task_set.items]
    return Evidence(
        task_set.items, task_set.slices, {}, check_results.run(trial, stored), own, release=task_set.unsealed
    )


def _is_complete(sheet: scores.Sheet) -> bool:
    has_outputs = sheet.trial.system.kind == LOGGED or len(sheet.outputs) == len(sheet.trial.task_set.items)
    return has_outputs and not sheet.unscored


def _record(question: Question, answer: dict[str, Any], settled: bool) -> None:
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
    }
    Store.of(question.project).append("decisions", [row], question.folder)
