"""Says which part of the store a pull request's runner gets from the repository. The sealed store is never in it."""

from evalpipe.errors import EvalpipeError
from evalpipe.privacy.run import erasures
from evalpipe.store.disk import publish
from evalpipe.store.workspace import Workspace
from evalpipe.systems.running import expects_a_name
from evalpipe.tasksets.run import task_sets

_TASK_SET = (
    "task_sets", "items", "strata", "reserve_items", "topic_models", "erasures", "retirements", "outcomes",
    "outcome_files",
)  # fmt: skip
_QUALIFICATION = (
    "labels", "label_files", "label_sheets", "labelled_requests", "wordings", "systems", "outputs", "judges",
    "judge_models", "qualifications", "qualification_judgments", "page_answers",
)  # fmt: skip


def has_cases_alone(workspace: Workspace) -> bool:
    return workspace.config.cases is not None and workspace.config.logs is None


def needs_the_key(workspace: Workspace) -> bool:
    """Tell whether a runner has to make the same pseudonyms and digests as the machine that drew the set."""
    if has_cases_alone(workspace):
        return False
    if workspace.config.cases or erasures.state(workspace):
        return True
    if not task_sets.versions(workspace):
        return False
    task_set = task_sets.load(workspace)
    return any(map(expects_a_name, [*task_set.items, *task_set.whole_reserve.items]))


def write_gitignore(workspace: Workspace) -> None:
    """It lists what may be committed, so that all else is left out, whatever is added to the store later."""
    kept = [".gitignore", "*.json", *(f"{table}/" for table in (*_TASK_SET, *_QUALIFICATION))]
    lines = ["*"] if has_cases_alone(workspace) else ["/*", *(f"!/{name}" for name in kept), "*.partial"]
    file, text = workspace.store.root / ".gitignore", "".join(f"{line}\n" for line in lines)
    if not publish(file, lambda draft: draft.write_text(text)) and file.read_text() != text:
        raise EvalpipeError(f"{file} exists already, and may let sealed items be committed. Delete it first.")
