"""A project with its stores, each of which is opened once however many steps of a command use it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, Self

from evalpipe.config.loading import load_project
from evalpipe.config.project import Project
from evalpipe.config.rules import Policy
from evalpipe.errors import EvalpipeError
from evalpipe.store.store import Store, sealed_address


@dataclass(frozen=True)
class Workspace(Project):
    """What a function takes if it reads or writes the store. One that needs only the configuration takes a Project."""

    written_policy: Policy | None = None
    """The `gate` section as evalpipe.yaml has it, if `config` holds another in its place."""
    copied_from: Path | None = None
    """The working project's folder, if this is a tag's copy of it."""
    committed_systems: dict[object, Any] = field(default_factory=dict, compare=False, repr=False)
    """The systems of past commits that this command has opened, so that each is copied once."""

    @cached_property
    def store(self) -> Store:
        return Store.open(self, self.config.store, keep_copies=True)

    @cached_property
    def sealed_store(self) -> Store:
        """Where the sealed items lie. It is opened only when asked for, as a machine may have no access to it."""
        return Store.open(self, sealed_address(self), keep_copies=False)

    def under(self, policy: Policy) -> Self:
        """Return the same project with another `gate` section. The stores that are open stay so."""
        config = self.config.model_copy(update={"gate": policy})
        derived = replace(self, config=config, written_policy=self.written_policy or self.config.gate)
        vars(derived).update(vars(self) | vars(derived))
        return derived

    def with_deltas(self, delta: float | None, delta_group: float | None) -> Self:
        """Return the same project with one run's tolerances. None leaves one as evalpipe.yaml has it."""
        deltas = {"delta": delta, "delta_group": delta_group}
        for key, value in deltas.items():
            if value is not None and (isinstance(value, bool) or not (isinstance(value, Real) and 0 <= value <= 1)):
                raise EvalpipeError(
                    f"{key} is {value!r}. Give the drop that may be promoted as a number from 0 to 1, "
                    f"as in --{key.replace('_', '-')} 0.05 for five points."
                )
        given = {key: float(value) for key, value in deltas.items() if value is not None}
        return self.under(self.config.gate.model_copy(update=given)) if given else self


def open_workspace(folder: Path) -> Workspace:
    project = load_project(folder)
    return Workspace(project.root, project.config)
