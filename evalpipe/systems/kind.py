"""What each kind of system provides. Post-processing, privacy and the journal are the same for all, and lie above."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from evalpipe.calls.model import Bill
from evalpipe.calls.runner import Run
from evalpipe.calls.secrets import Secrets
from evalpipe.calls.usage import Estimate
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.workspace import Workspace
from evalpipe.systems.system import System
from evalpipe.systems.view import for_a_system, view_of
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

Answerer = Callable[[Item, Any, Bill], Awaitable[Output]]
"""It turns an item's request into a raw output. It raises Failed for the system's fault, and Transient in an outage."""


class Kind(ABC):
    def __init__(self, workspace: Workspace, system: System) -> None:
        self.workspace = workspace
        self.system = system
        self.config = workspace.config.systems[system.name]
        self.where = f"systems.{system.name}"
        self.rules = PrivacyRules.of(workspace, system.prompt_text)

    def request(self, item: Item) -> Any:
        """Return, as JSON, all that the system is given for this item."""
        return view_of(for_a_system(self.workspace, item), evaluation=True)

    @abstractmethod
    def prepare(self, run: Run) -> tuple[Answerer, Secrets]: ...

    def estimate(self, requests: Sequence[tuple[Item, Any]], like: Sequence[Output]) -> Estimate:
        """Estimate the cost of the requests. `like` holds outputs that are likely to resemble the new ones."""
        return Estimate(len(requests), None)
