"""Items in, outputs out. The system's own failure is an output; a provider's outage is missing evidence."""

from collections.abc import Sequence

from evalpipe.calls.missing import Missing
from evalpipe.calls.tally import Estimate, Tally
from evalpipe.config.project import Project
from evalpipe.systems.output import Output
from evalpipe.systems.system import System
from evalpipe.tasksets.item import Item


def run_system(project: Project, system: System, items: Sequence[Item], tally: Tally) -> dict[str, Output | Missing]:
    raise NotImplementedError


def estimate_system(project: Project, system: System, items: Sequence[Item]) -> Estimate:
    raise NotImplementedError
