"""Which tags are still to be gated. The store remembers, so neither a restart nor another machine gates one again."""

from fnmatch import fnmatchcase
from typing import Literal

from evalpipe.config.project import CONFIG_FILE, Project
from evalpipe.config.release import Release
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.releases.repository import Repository, Tag
from evalpipe.store.store import Store, now
from evalpipe.systems.run.trials import RELEASES

_TABLE = "release_tags"


def settings_of(project: Project) -> Release:
    if project.config.release is None:
        raise EvalpipeError(f'{CONFIG_FILE} has no release section. Add `release: {{tags: "v*", system: SYSTEM}}`.')
    return project.config.release


def repository_of(project: Project) -> Repository:
    repository = Repository.around(project.path(settings_of(project).repository))
    if not project.root.is_relative_to(repository.root):
        raise EvalpipeError(
            f"release.repository is {repository.root}, which does not hold this project, so its tags cannot give "
            f"{CONFIG_FILE}. Move the project into that repository."
        )
    return repository


def watch(project: Project) -> None:
    """Set aside the tags that are there when a pattern is first watched. Gating them all would wear out the seal."""
    pattern = settings_of(project).tags
    earlier = [{"tag": tag.name, "commit": tag.commit, "outcome": "earlier"} for tag in _matching(project)]
    rows = [row | {"pattern": pattern, "recorded_at": now()} for row in [{"outcome": "watching"}, *earlier]]
    Store.of(project).create(_TABLE, digest(pattern), rows)


def waiting(project: Project) -> list[Tag]:
    """Oldest first."""
    watch(project)
    store = Store.of(project)
    rows = store.read(_TABLE)
    began = rows.filter(outcome="watching", pattern=settings_of(project).tags)["recorded_at"][0]
    done = {*rows["tag"], *store.read("decisions", RELEASES)["tag"]}
    # An old tag may arrive late, with a fetch.
    return [
        tag
        for tag in _matching(project)
        if tag.name not in done and (tag.tagged_at is None or tag.tagged_at >= int(began.timestamp()))
    ]


def named(project: Project, name: str) -> Tag:
    for tag in _matching(project):
        if tag.name == name:
            return tag
    raise EvalpipeError(f'No tag "{name}" matches release.tags in the repository. Fetch it, or correct the name.')


def record(project: Project, tag: Tag, outcome: Literal["gated", "failed"]) -> None:
    row = {"tag": tag.name, "commit": tag.commit, "pattern": settings_of(project).tags, "outcome": outcome}
    Store.of(project).append(_TABLE, [row | {"recorded_at": now()}])


def _matching(project: Project) -> list[Tag]:
    return [tag for tag in repository_of(project).tags() if fnmatchcase(tag.name, settings_of(project).tags)]
