"""A release through the steps alone, which spares a Dagster run for each of many."""

from evalpipe.gate.run import seal
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.systems.run.trials import baseline_of, trial_of
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import gating


def release(project, system, tag, baseline=None):
    task_set = task_sets.load(project, unsealed=True)
    request = GateRequest.of(
        trial_of(task_set, system), baseline_of(task_set, baseline, tag), resolve_judge(project, None), tag
    )
    seal.record_opening(request.candidate, tag)
    return gating.decide(request)
