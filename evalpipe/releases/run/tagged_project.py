"""Opens the project as a tag has it: the tag's prompts, code and configuration, over the working project's data."""

import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from evalpipe.calls.environment import variables_set
from evalpipe.checks.options import open_valid_workspace
from evalpipe.config.project import CONFIG_FILE
from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError
from evalpipe.labels.run import label_files
from evalpipe.privacy.run.key import KEY_FILE
from evalpipe.releases.run.release_tags import repository_of
from evalpipe.store.store import sealed_address
from evalpipe.store.workspace import Workspace
from evalpipe.systems.commits.imports import CopiedImports
from evalpipe.systems.commits.repository import Tag


@contextmanager
def project_at(working: Workspace, tag: Tag) -> Iterator[Workspace]:
    """Open the tag's project. The process's folder, variables and imports change too, so give it its own process."""
    repository = repository_of(working)
    label_files.run(working)
    with tempfile.TemporaryDirectory(prefix="evalpipe-tag-") as scratch:
        copy = Path(scratch).resolve()
        repository.copy(tag.commit, copy)
        root = copy / working.root.relative_to(repository.root)
        if not (root / CONFIG_FILE).is_file():
            raise EvalpipeError(f"The tag {tag.name} has no {CONFIG_FILE}. Commit the project, and tag that commit.")
        with (
            variables_set({"GIT_SHA": tag.commit, "GIT_TAG": tag.name}),
            CopiedImports(repository.root, copy).only(),
            chdir(root),
        ):
            yield _over_the_data_of(working, open_valid_workspace(root))


def _over_the_data_of(working: Workspace, tagged: Workspace) -> Workspace:
    for shared in (working.local, working.root / KEY_FILE):
        (tagged.root / shared.name).unlink(missing_ok=True)
        (tagged.root / shared.name).symlink_to(shared)
    current = working.config
    joined = current.logs.join if current.logs else None
    join = joined and joined.model_copy(update={"path": _paths(working, joined)})
    patterns = tagged.config.privacy.patterns | current.privacy.patterns
    model = current.privacy.model or tagged.config.privacy.model
    settings = {
        "store": working.address(current.store),
        "sealed_store": working.address(sealed_address(working)),
        "logs": current.logs and current.logs.model_copy(update={"path": _paths(working, current.logs), "join": join}),
        # A rule that was added after the tag protects the tag's calls too.
        "privacy": current.privacy.model_copy(update={"patterns": patterns, "model": model}),
        "task_set": current.task_set,
        "services": current.services,
        # The working project's files have just been read into the store. Older copies must not replace them there.
        "labels": label_files.table_of(working).model_copy(update={"path": []}),
        "release": tagged.config.release or current.release,
    }
    return Workspace(tagged.root, tagged.config.model_copy(update=settings), copied_from=working.root)


def _paths(working: Workspace, table: Table) -> list[str]:
    return [working.address(path) for path in table.path]
