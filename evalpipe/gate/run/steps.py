"""The calls of a gate once the candidate has been run and checked, in the order in which they are made.

Each step fills in what the store lacks, so it can be repeated. None does anything once the verdict is known.
"""

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.run import release_verdicts, scoring
from evalpipe.gate.run.assessment import Assessment, assess, is_blocked
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.judging.run import qualification
from evalpipe.systems.run import outputs


def run_baselines(request: GateRequest, usage: CallUsage) -> None:
    """Fill `outputs` for the baseline and the floor."""
    if request.compares and _is_open(request):
        for trials in request.other_repeats.values():
            for trial in trials:
                outputs.run(trial, usage)


def judge(request: GateRequest, usage: CallUsage) -> None:
    """Fill `scores` for every compared system on the core. A staged gate leaves that to the rounds."""
    if request.panel and not request.staged and _is_open(request):
        for member in request.panel.judges:
            scoring.judge_trials(request.judged_repeats, member, usage)


def qualify(request: GateRequest, usage: CallUsage) -> None:
    """Fill `qualifications`, where a judge has not been held against people's labels as they are now."""
    if request.panel and (undecided := request.panel.undecided()) and not is_blocked(request):
        for judge_qualification, dimensions in undecided:
            qualification.run(judge_qualification, dimensions, usage)


def judge_in_rounds(request: GateRequest, usage: CallUsage) -> Assessment | None:
    """Judge further pairs until each cell is settled, and then make the tries that confirm a fall.

    If this is the last step, give its result to `decisions.decide`, which then need not apply the rule again.
    """
    return assess(request, usage) if _is_open(request) else None


def _is_open(request: GateRequest) -> bool:
    return not (release_verdicts.standing_result(request) or is_blocked(request))
