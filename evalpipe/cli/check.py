"""The checks alone."""

from typing import Annotated

import typer

from evalpipe.cli.evaluate import estimated, with_calls
from evalpipe.cli.session import STATUS, AsJson, DryRun, Folder, session

_STATUS = {"passed": STATUS["promote"], "failed": STATUS["block"], "incomplete": STATUS["inconclusive"]}


def check(
    context: typer.Context,
    system: Annotated[str, typer.Argument(metavar="SYSTEM", help="A system in evalpipe.yaml, or logged.")],
    dry_run: DryRun = False,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Run one system and its checks, with no judge. Exit 1 if a check fails, 3 if outputs are missing."""
    with session(context, folder, as_json) as current:
        from evalpipe.calls.tally import Tally
        from evalpipe.report.checks import print_check_run
        from evalpipe.report.scores import print_estimate
        from evalpipe.steps import check_results, scoring, task_sets, trials

        trial = trials.trial_of(task_sets.load(current.project), system)
        if dry_run:
            current.show(estimated(scoring.estimate([trial], None)), print_estimate)
            return
        tally = None
        if not scoring.is_scored(trial, None):
            from evalpipe.pipeline import runs

            runs.check(trial, tally := Tally())
        result = check_results.summary(trial)
        current.show(with_calls(result, tally), print_check_run)
    raise typer.Exit(_STATUS[result["result"]])
