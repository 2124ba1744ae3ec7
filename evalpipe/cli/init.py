"""The command that starts a project."""

from typing import Annotated, Literal

import typer

from evalpipe.cli.session import AsJson, Folder, session
from evalpipe.errors import EvalpipeError


def init(
    context: typer.Context,
    logs: Annotated[
        list[str] | None, typer.Argument(metavar="[LOGS]", help="Files, a folder or a glob; or a file of cases.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model that answers.")] = None,
    api_base: Annotated[str | None, typer.Option(metavar="URL", help="The endpoint that serves --model.")] = None,
    python: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="The function that answers a file of cases.")
    ] = None,
    template: Annotated[
        str | None, typer.Option(metavar="NAME", help="A worked project: drafting, agent, classifier, copy, qc or rag.")
    ] = None,
    ci: Annotated[Literal["github"] | None, typer.Option(help="Write a workflow that gates the project.")] = None,
    shared_store: Annotated[
        bool, typer.Option("--shared-store", help="With --ci: fetch the team's store, and gate release tags too.")
    ] = False,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Write a starting evalpipe.yaml for your own logs or cases.

    It reads up to 20,000 rows from up to 40 files, and never replaces an evalpipe.yaml. A file is taken for cases if it
    is YAML or `--python` is given. So is a file with no column of times, if "cases" or "golden" is in its name or it
    has references or checks and no outputs.
    """
    with session(context, folder, as_json) as current:
        if ci:
            from evalpipe.releases.run import workflow
            from evalpipe.report.workflow import print_workflow

            if logs or model or api_base or template:
                raise EvalpipeError(
                    "--ci is for a project that exists. Run `init` without it first, then with it alone."
                )
            current.show(workflow.run(current.workspace, shared_store=shared_store), print_workflow)
            return
        if shared_store:
            raise EvalpipeError("--shared-store says what a workflow does. Add --ci github, or leave it out.")
        if template:
            from evalpipe.report.init import print_template
            from evalpipe.templates import write_template
            from evalpipe.templates.template import WrittenTemplate

            if logs:
                raise EvalpipeError("A template brings its own generated logs. Leave out either LOGS or --template.")
            if template == "year":
                raise EvalpipeError("The year's logs are made as it runs. Use `evalpipe demo DIR --template year`.")
            tour = write_template(template, current.folder, model, api_base)
            commands = [line for step in tour.steps for line in step.typed]
            current.show(WrittenTemplate(str(current.folder), tour.introduction, commands), print_template)
            return
        from evalpipe.report.cases import print_initialised_cases
        from evalpipe.tasksets.run import init_cases

        if logs and (columns := init_cases.fields_in(current.folder, logs, surely=bool(python))):
            written = init_cases.run(current.folder, logs[0], columns, python, model, api_base)
            current.show(written, print_initialised_cases)
            return
        if python:
            raise EvalpipeError("--python goes with one file of cases, as in `init cases.csv --python app:answer`.")
        from evalpipe.report.init import print_initialised
        from evalpipe.traffic.run import init as step

        current.show(step.run(current.folder, logs or [], model, api_base), print_initialised)
