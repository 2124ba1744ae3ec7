"""Commands from a system to a verdict."""

from pathlib import Path
from typing import Annotated

import typer

from evalpipe.cli.session import STATUS, AsJson, DryRun, Folder, Fresh, MaxCost, session

JudgeName = Annotated[
    str | None, typer.Option("--judge", metavar="JUDGE", help="Default: gate.judge, or the only one.")
]
Baseline = Annotated[
    str | None,
    typer.Option(
        metavar="SYSTEM",
        help="A name, a system_id, previous or git:REF. Default: gate.baseline, the last release, or logged.",
    ),
]
Delta = Annotated[
    float | None, typer.Option(metavar="DROP", help="The overall drop that may be promoted. Default: gate.delta.")
]
DeltaGroup = Annotated[
    float | None, typer.Option(metavar="DROP", help="The same for a group. Default: gate.delta_group.")
]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the verdict as JUnit XML.")]
Markdown = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write it as Markdown, and to GitHub's step summary.")
]


def score(
    context: typer.Context,
    system: Annotated[str, typer.Argument(metavar="SYSTEM", help="A system in evalpipe.yaml, or logged.")],
    judge_name: JudgeName = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="Take a partial look, at N items from across the strata.")
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Run again when the configuration, a prompt, code or a case changes.")
    ] = False,
    fresh: Fresh = False,
    dry_run: DryRun = False,
    max_cost: MaxCost = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Run, check and judge one system on the open items.

    `--limit` takes an item from each stratum in turn, the heaviest first, and the same items for every system. With
    fewer items than strata, the lightest strata are left out. Such a look does not count as an attempt, and people's
    labels do not correct it.

    `--watch` starts a new process for each run, prints a fault and goes on, and ends with Ctrl-C. `--max-cost` then
    holds for each run by itself. A failed check does not change the exit status of this command.
    """
    with session(context, folder, as_json) as current:
        if watch:
            from evalpipe.cli.watching import score_on_each_change

            options = {"--judge": judge_name, "--limit": limit, "--max-cost": max_cost}
            arguments = [f"{name}={value}" for name, value in options.items() if value is not None]
            score_on_each_change(current, system, judge_name, [*arguments, *["--dry-run"] * dry_run], fresh=fresh)
            return
        from evalpipe.pipeline.commands import evaluate
        from evalpipe.report.scores import print_scores
        from evalpipe.report.spending import print_estimate

        result = evaluate.score(
            current.workspace, system, judge_name, limit=limit, fresh=fresh, dry_run=dry_run, max_cost=max_cost
        )
        current.show(result, print_estimate if dry_run else print_scores)


def power(
    context: typer.Context,
    system: Annotated[
        str | None, typer.Argument(metavar="[SYSTEM]", help="Take the prices and the noise from this system.")
    ] = None,
    delta: Annotated[float | None, typer.Option(help="The tolerance overall. Default: gate.delta.")] = None,
    delta_group: Annotated[float | None, typer.Option(help="The same in a group. Default: gate.delta_group.")] = None,
    baseline: Baseline = None,
    judge_name: JudgeName = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Say what it will cost to show a tolerance, and whether the logs hold enough. No call is made.

    It says how often a candidate that is no worse would get a proof, and the calls that this would take. For each group
    with too few items, it gives the requests that the logs would need. If a rotation would help, it names the keys to
    set first. It counts only the traffic that the set was drawn from. For a classifier it needs two systems'
    predictions, and gives the rise in cost that each group can detect.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.gate.run import power as step
        from evalpipe.report.power import print_power

        current.show(step.run(current.workspace, system, baseline, judge_name, delta, delta_group), print_power)


def gate(
    context: typer.Context,
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE", help="A system in evalpipe.yaml.")],
    baseline: Baseline = None,
    release: Annotated[str | None, typer.Option(metavar="TAG", help="Open the sealed subset for this release.")] = None,
    judge_name: JudgeName = None,
    delta: Delta = None,
    delta_group: DeltaGroup = None,
    staged: Annotated[
        bool, typer.Option("--staged", help="Stop judging as soon as the rule allows, in the core too.")
    ] = False,
    fresh: Fresh = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report there.")] = None,
    junit: Junit = None,
    markdown: Markdown = None,
    dry_run: DryRun = False,
    max_cost: MaxCost = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Compare a candidate with the baseline, and give the verdict."""
    from evalpipe.report.ci_files import for_ci

    with session(context, folder, as_json) as current, for_ci(current.folder, junit, markdown, html) as write_for_ci:
        from evalpipe.calls.spending import CostEstimate
        from evalpipe.pipeline.commands import evaluate
        from evalpipe.report.spending import print_estimate
        from evalpipe.report.verdict import print_verdict

        page = html and current.folder / html
        result = evaluate.gate(
            current.workspace.with_deltas(delta, delta_group),
            candidate,
            baseline,
            judge_name,
            release,
            staged=staged,
            fresh=fresh,
            html=page,
            dry_run=dry_run,
            max_cost=max_cost,
        )
        if isinstance(result, CostEstimate):
            current.show(result, print_estimate)
            return
        write_for_ci(result.result)
        current.show(result, print_verdict)
    raise typer.Exit(STATUS[result.result.verdict])
