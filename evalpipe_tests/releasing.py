"""A release through the steps alone, which spares a Dagster run for each of many."""

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.run import decisions, seal
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.judging.judge import resolve_judge
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import baseline_of, trial_of
from evalpipe.tasksets.run import task_sets


def release(project, system, tag, baseline=None):
    task_set = task_sets.load(project, unsealed=True)
    request = GateRequest(
        trial_of(task_set, system), baseline_of(task_set, baseline, tag), resolve_judge(project, None), tag
    )
    seal.record_opening(request.candidate, tag)
    outputs.run(request.candidate, call_usage := CallUsage())
    decisions.judge_both(request, call_usage)
    return decisions.run(request)
