"""Finds a system at a commit: the one that `git:REF` names, or the one that a past release was made of."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from evalpipe.calls.secrets import public
from evalpipe.errors import EvalpipeError
from evalpipe.store.workspace import Workspace
from evalpipe.systems.commits.repository import Repository
from evalpipe.systems.system import System

if TYPE_CHECKING:
    from evalpipe.systems.commits.committed_system import CommittedSystem

GIT = "git:"


def repository_around(workspace: Workspace) -> Repository:
    return Repository.around(workspace.copied_from or workspace.root)


def current_commit(workspace: Workspace) -> str | None:
    """Return the commit that the project's folder has checked out, if it is in a repository."""
    with suppress(EvalpipeError):
        return None if workspace.copied_from else repository_around(workspace).commit_of("HEAD")
    return None


def at_ref(workspace: Workspace, name: str, ref: str) -> "CommittedSystem":
    try:
        repository = repository_around(workspace)
        commit = repository.commit_of(ref)
        tags = [tag.name for tag in repository.tags() if tag.commit == commit]
        return _opened(workspace, repository, commit, tags[-1] if tags else None, name, None)
    except EvalpipeError as error:
        raise EvalpipeError(f"The baseline {GIT}{ref} cannot be used. {error}") from None


def as_released(workspace: Workspace, system: System, tag: str, recorded: str | None) -> "CommittedSystem | None":
    """Look for the very system at its release's tag, and at the commit that was recorded with it."""
    for ref in filter(None, [f"refs/tags/{tag}", recorded]):
        with suppress(EvalpipeError):
            repository = repository_around(workspace)
            found = _opened(workspace, repository, repository.commit_of(ref), tag, system.name, system.system_id)
            if found.system.system_id == system.system_id:
                return found
    return None


def serves_todays_code(workspace: Workspace, committed: "CommittedSystem") -> bool:
    """Tell whether what answers may not be the commit's code, as at a URL that a system of today has too."""
    if committed.is_opaque:
        return True
    urls = (public(config.http.url, name) for name, config in workspace.config.systems.items() if config.http)
    return committed.url is not None and _without_query(committed.url) in map(_without_query, urls)


def _without_query(url: str) -> str:
    return url.partition("?")[0].rstrip("/")


def _opened(
    workspace: Workspace, repository: Repository, commit: str, tag: str | None, name: str, system_id: str | None
) -> "CommittedSystem":
    from evalpipe.systems.commits.committed_system import CommittedSystem
    from evalpipe.systems.commits.project_copy import Wanted

    key = (commit, tag, name, system_id)
    if key not in workspace.committed_systems:
        folder = Path(workspace.copied_from or workspace.root).relative_to(repository.root)
        variables = {"GIT_SHA": commit, "GIT_TAG": tag or commit}
        config = workspace.config.model_copy(update={"systems": {}})
        wanted = Wanted(workspace.root, config, repository, folder, commit, variables, name, system_id)
        workspace.committed_systems[key] = CommittedSystem(wanted)
    committed: CommittedSystem = workspace.committed_systems[key]
    return committed
