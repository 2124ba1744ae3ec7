"""Takes a dimension out of the gate, or puts it back. Both stay on record, each with its reason."""

from dataclasses import dataclass

from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.retirements import TABLE, retired
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace


@dataclass(frozen=True)
class RetireResult:
    dimension: str
    changed: bool
    retired: dict[str, str]
    """Every retired dimension, with the reason."""
    gated: list[str]


def run(workspace: Workspace, dimension: str, reason: str, *, undo: bool = False) -> RetireResult:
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
    return RetireResult(dimension, changed, after, gated)
