"""A project with its stores, each of which is opened once however many steps of a command use it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evalpipe.config.loading import load_project
from evalpipe.config.project import Project
from evalpipe.store.store import Store, sealed_address


@dataclass(frozen=True)
class Workspace(Project):
    """What a function takes if it reads or writes the store. One that needs only the configuration takes a Project."""

    @cached_property
    def store(self) -> Store:
        return Store.open(self, self.config.store, keep_copies=True)

    @cached_property
    def sealed_store(self) -> Store:
        """Where the sealed items lie. It is opened only when asked for, as a machine may have no access to it."""
        return Store.open(self, sealed_address(self), keep_copies=False)


def open_workspace(folder: Path) -> Workspace:
    project = load_project(folder)
    return Workspace(project.root, project.config)
