"""Commands from a system to a verdict."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evalpipe.cli.session import STATUS, AsJson, DryRun, Folder, session

if TYPE_CHECKING:
    from evalpipe.calls.tally import Estimate, Tally

JudgeName = Annotated[
    str | None, typer.Option("--judge", metavar="JUDGE", help="Default: gate.judge, or the only one.")
]
Baseline = Annotated[
    str | None,
    typer.Option(metavar="SYSTEM", help="A name or a system_id. Default: gate.baseline, the last release, or logged."),
]


def score(
    context: typer.Context,
    system: Annotated[str, typer.Argument(metavar="SYSTEM", help="A system in evalpipe.yaml, or logged.")],
    judge_name: JudgeName = None,
    dry_run: DryRun = False,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Run, check and judge one system on the open items."""
    with session(context, folder, as_json) as current:
        from evalpipe.calls.tally import Tally
        from evalpipe.judging.judge import resolve_judge
        from evalpipe.report.scores import print_estimate, print_scores
        from evalpipe.steps import scoring, task_sets, trials

        trial = trials.trial_of(task_sets.load(current.project), system)
        judge = resolve_judge(current.project, judge_name)
        if dry_run:
            current.show(estimated(scoring.estimate([trial], judge)), print_estimate)
            return
        tally = None
        if not scoring.is_scored(trial, judge):
            from evalpipe.pipeline import runs

            runs.score(trial, judge, tally := Tally())
        current.show(with_calls(scoring.summary(trial, judge), tally), print_scores)


def power(
    context: typer.Context,
    system: Annotated[
        str | None, typer.Argument(metavar="[SYSTEM]", help="Take the noise from this system and the baseline.")
    ] = None,
    delta: Annotated[float | None, typer.Option(help="The drop to detect, on the 0..1 scale.")] = None,
    baseline: Baseline = None,
    judge_name: JudgeName = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Show the smallest drop that the gate can detect. No call is made."""
    with session(context, folder, as_json) as current:
        from evalpipe.report.scores import print_power
        from evalpipe.steps import power as step

        current.show(step.run(current.project, system, baseline, judge_name, delta), print_power)


def gate(
    context: typer.Context,
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE", help="A system in evalpipe.yaml.")],
    baseline: Baseline = None,
    release: Annotated[str | None, typer.Option(metavar="TAG", help="Open the sealed subset for this release.")] = None,
    judge_name: JudgeName = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report there.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the verdict as JUnit XML.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write it as Markdown, and to GitHub's step summary.")
    ] = None,
    dry_run: DryRun = False,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Compare a candidate with the baseline, and give the verdict."""
    from evalpipe.report.ci_files import for_ci

    with session(context, folder, as_json) as current, for_ci(current.folder, junit, markdown) as write_for_ci:
        from evalpipe.calls.tally import Tally
        from evalpipe.report.verdict import print_verdict
        from evalpipe.steps.questions import ask

        question = ask(current.project, candidate, baseline, judge_name, release)
        if dry_run:
            from evalpipe.report.scores import print_estimate
            from evalpipe.steps import decisions

            current.show(estimated(decisions.estimate(question)), print_estimate)
            return
        answer, tally = question.settled(), None
        if answer is None:
            from evalpipe.pipeline import runs

            answer = runs.gate(question, tally := Tally())
        if html:
            from evalpipe.steps import report

            report.write(current.project, report.giving(question.answers(), answer), current.folder / html)
        write_for_ci(answer)
        current.show(with_calls(answer, tally), print_verdict)
    raise typer.Exit(STATUS[answer["verdict"]])


def with_calls(result: Mapping[str, Any], tally: "Tally | None") -> dict[str, Any]:
    """With no tally nothing was run, and every output and judgment was reused."""
    if tally is None:
        calls = {"system": 0, "judge": 0, "reused": result["outputs"] + result["judgments"]}
        return {**result, "calls": calls, "cost_usd": 0.0, "missing": {}}
    return {
        **result,
        "calls": {"system": tally.system, "judge": tally.judge, "reused": tally.reused},
        "cost_usd": None if tally.unknown_cost else tally.cost_usd,
        "missing": dict(tally.missing.most_common(3)),
    }


def estimated(by_role: Mapping[str, "Estimate"]) -> dict[str, Any]:
    from evalpipe.calls.tally import total_cost

    return {
        "dry_run": True,
        "calls": {role: one.calls for role, one in by_role.items()},
        "cost_usd": total_cost(*(one.cost_usd for one in by_role.values())),
        "cost_usd_by_role": {role: one.cost_usd for role, one in by_role.items()},
    }
