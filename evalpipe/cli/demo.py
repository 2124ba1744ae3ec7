"""A whole worked project, written and run."""

import io
import json
import shlex
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evalpipe.cli.session import FAILED, STATUS, AsJson, Options, Session, session

if TYPE_CHECKING:
    from evalpipe.report.summaries import Summaries


def demo(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.")] = Path("evalpipe-demo"),
    template: Annotated[
        str, typer.Option(metavar="NAME", help="drafting, agent, classifier, copy, qc, rag or year.")
    ] = "drafting",
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Draft and judge with this real model.")] = None,
    api_base: Annotated[str | None, typer.Option(metavar="URL", help="The endpoint that serves --model.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a worked project and run it, with no key and no network."""
    with session(context, context.obj.folder / folder, as_json) as current:
        from evalpipe.templates import write_template

        tour = write_template(template, current.folder, model, api_base)
        _say(current, tour.introduction)
        steps: list[dict[str, Any]] = []
        if tour.story:
            tour.story(current.folder, _Narrator(context, current, steps))
        for step in tour.steps:
            if not (step.made and any(current.folder.glob(step.made))):
                _say(current, f"\n{step.sentence}")
                _say(current, "".join(f"$ {line}\n" for line in step.typed), "bold cyan")
                if step.copied_in:
                    shutil.copytree(current.folder / step.copied_in, current.folder, dirs_exist_ok=True)
                result = _run(context, current, step.folder, list(step.arguments), as_json=current.as_json)
                steps.append({"command": step.command, "result": result})
            if step.by_hand:
                step.by_hand(current.folder)
        ending = f"\nThe project is in {current.folder}. Read its evalpipe.yaml, or run `evalpipe report` there."
        current.show({"folder": str(current.folder), "steps": steps}, lambda terminal, _: terminal.say(ending))


@dataclass(frozen=True)
class _Narrator:
    context: typer.Context
    current: Session
    steps: list[dict[str, Any]]

    def say(self, sentence: str) -> None:
        _say(self.current, f"\n{sentence}", "bold")

    def run(self, *arguments: str) -> Any:
        _say(self.current, f"$ evalpipe {shlex.join(arguments)}", "cyan")
        result = _run(self.context, self.current, "", list(arguments), as_json=True)
        self.steps.append({"command": arguments, "result": result})
        if not self.current.as_json:
            self._summaries.show(arguments[0], result)
        return result

    @cached_property
    def _summaries(self) -> "Summaries":
        from evalpipe.report.summaries import Summaries

        return Summaries(self.current.terminal)


def _say(current: Session, text: str, style: str = "") -> None:
    if not current.as_json:
        current.terminal.say(text, style)


def _run(context: typer.Context, current: Session, folder: str, arguments: list[str], *, as_json: bool) -> Any:
    """One command, as if it were typed in the project. A verdict is no failure of the demo."""
    printed = io.StringIO()
    options = Options(current.folder / folder, as_json, printed if as_json else current.out)
    status = context.find_root().command.main(arguments, "evalpipe", standalone_mode=False, obj=options)
    if status not in (None, *STATUS.values()):
        current.out.write(printed.getvalue() if current.as_json else "")
        raise typer.Exit(FAILED)
    return json.loads(printed.getvalue()) if as_json else None
