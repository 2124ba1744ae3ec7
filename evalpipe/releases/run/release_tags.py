"""Finds the tags that are still to be gated. The store remembers, so no restart or other machine gates one again."""

from fnmatch import fnmatchcase
from typing import Literal

from evalpipe.config.project import CONFIG_FILE
from evalpipe.config.release import Release
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace
from evalpipe.systems.commits.repository import Repository, Tag
from evalpipe.systems.run.trials import RELEASES

_TABLE = "release_tags"
_MOST_LISTED = 3


def settings_of(workspace: Workspace) -> Release:
    if workspace.config.release is None:
        raise EvalpipeError(f'{CONFIG_FILE} has no release section. Add `release: {{tags: "v*", system: SYSTEM}}`.')
    return workspace.config.release


def repository_of(workspace: Workspace) -> Repository:
    repository = Repository.around(workspace.path(settings_of(workspace).repository))
    if not workspace.root.is_relative_to(repository.root):
        raise EvalpipeError(
            f"release.repository is {repository.root}, which does not hold this project, so its tags cannot give "
            f"{CONFIG_FILE}. Move the project into that repository."
        )
    return repository


def watch(workspace: Workspace) -> None:
    """Set aside the tags that are there when a pattern is first watched. Gating them all would wear out the seal."""
    pattern = settings_of(workspace).tags
    earlier = [{"tag": tag.name, "commit": tag.commit, "outcome": "earlier"} for tag in _matching(workspace)]
    rows = [row | {"pattern": pattern, "recorded_at": now()} for row in [{"outcome": "watching"}, *earlier]]
    workspace.store.create(_TABLE, digest(pattern), rows)


def waiting(workspace: Workspace) -> list[Tag]:
    """List the tags that are waiting for a verdict, oldest first."""
    watch(workspace)
    store = workspace.store
    rows = store.read(_TABLE)
    began = rows.filter(outcome="watching", pattern=settings_of(workspace).tags)["recorded_at"][0]
    done = {*rows["tag"], *store.read("decisions", RELEASES)["tag"]}
    # An old tag may arrive late, with a fetch.
    return [
        tag
        for tag in _matching(workspace)
        if tag.name not in done and (tag.tagged_at is None or tag.tagged_at >= int(began.timestamp()))
    ]


def passed_over_note(workspace: Workspace) -> str | None:
    """Return a message that names the newest tags which have no verdict and are not waiting for one, if any."""
    accounted_for = {tag.name for tag in waiting(workspace)} | set(workspace.store.read("decisions", RELEASES)["tag"])
    failed = set(workspace.store.read(_TABLE).filter(outcome="failed")["tag"])
    passed_over = [tag.name for tag in reversed(_matching(workspace)) if tag.name not in accounted_for]
    if not passed_over:
        return None
    listed = [
        f"{name} ({'its run ended without one' if name in failed else 'made before evalpipe began to watch the tags'})"
        for name in passed_over[:_MOST_LISTED]
    ]
    more = f", and {len(passed_over) - _MOST_LISTED} more" if len(passed_over) > _MOST_LISTED else ""
    return (
        f"Passed over, with no verdict: {', '.join(listed)}{more}. "
        "To gate one, launch the job release_at_tag in the UI with that tag in its config."
    )


def named(workspace: Workspace, name: str) -> Tag:
    for tag in _matching(workspace):
        if tag.name == name:
            return tag
    raise EvalpipeError(f'No tag "{name}" matches release.tags in the repository. Fetch it, or correct the name.')


def record(workspace: Workspace, tag: Tag, outcome: Literal["gated", "failed"]) -> None:
    row = {"tag": tag.name, "commit": tag.commit, "pattern": settings_of(workspace).tags, "outcome": outcome}
    workspace.store.append(_TABLE, [row | {"recorded_at": now()}])


def _matching(workspace: Workspace) -> list[Tag]:
    return [tag for tag in repository_of(workspace).tags() if fnmatchcase(tag.name, settings_of(workspace).tags)]
