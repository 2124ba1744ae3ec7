"""Taking a dimension out of the gate, and putting it back. Both stay on record, each with its reason."""

from typing import Any

from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.retirements import TABLE, retired
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace


def run(workspace: Workspace, dimension: str, reason: str, *, undo: bool = False) -> dict[str, Any]:
    """The result is what `retire --json` prints."""
    rubric, before = workspace.config.rubric, retired(workspace)
    if dimension not in rubric:
        raise EvalpipeError(f'"{dimension}" is no dimension of the rubric. {suggest(dimension, rubric)}')
    if not reason.strip():
        raise EvalpipeError("The reason is empty. Say why with --reason, as it is kept on record.")
    if not undo and rubric.keys() <= {dimension, *before}:
        raise EvalpipeError(
            f"{dimension} is the last dimension that is not retired, and without it the gate would promote whatever "
            f"passes the checks. Add its successor to the rubric in {CONFIG_FILE} first."
        )
    changed = (dimension in before) == undo
    if changed:
        reason = Pseudonymiser(None, rules=PrivacyRules.of(workspace)).clean(" ".join(reason.split()))
        row = {"dimension": dimension, "retired": not undo, "reason": reason, "recorded_at": now()}
        workspace.store.append(TABLE, [row])
    after = retired(workspace)
    gated = [name for name in rubric if name not in after]
    return {"dimension": dimension, "changed": changed, "retired": after, "gated": gated}
