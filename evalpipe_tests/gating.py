"""The gate through its steps alone, which spares a Dagster run for each of many. Results are as `--json` gives them."""

from dataclasses import replace

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.run import decisions, steps
from evalpipe.gate.run.plan import Plan
from evalpipe.results import as_json
from evalpipe.systems.run import outputs


def compare(request, usage):
    """Run the other systems and judge them all, once the candidate has been run."""
    for step in (steps.run_baselines, steps.judge, steps.judge_in_rounds):
        step(request, usage)


def decide(request, usage=None):
    usage = usage or CallUsage()
    for trial in request.checked_repeats:
        outputs.run(trial, usage)
    compare(request, usage)
    return as_json(decisions.decide(replace(request)))


def stored(request):
    return as_json(Plan(request).stored_result)
