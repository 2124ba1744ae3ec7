"""Applies the check of a pass/fail dimension to outputs."""

from collections.abc import Sequence
from contextlib import ExitStack

from evalpipe.checks.batch import Batch
from evalpipe.checks.options import dimension_options
from evalpipe.checks.running import CheckRun, Results
from evalpipe.config.project import Project
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output


def check_dimension(
    project: Project, name: str, items: Sequence[Item], outputs: Sequence[Output | None], prompt: str | None = None
) -> Results:
    """Check each output beside its item. An item may come several times, as it does with several systems."""
    check = project.config.checked[name]
    with ExitStack() as resources:
        batch = Batch(project, items, outputs, prompt, resources)
        return CheckRun(batch, f"of rubric.{name}", check, dimension_options(project)[name]).results()


def validate_dimensions(project: Project, items: Sequence[Item]) -> None:
    """Raise any fault in their checks' configuration now, before a system is paid for outputs."""
    for name in project.config.checked:
        check_dimension(project, name, items, [None] * len(items))
