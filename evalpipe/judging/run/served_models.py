"""Records which model has answered under each judge's settings."""

from evalpipe.judging.served_model import ServedModel
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace

TABLE = "judge_models"


def load(workspace: Workspace, settings_digest: str, generation: int | None = None) -> ServedModel:
    """Load the latest generation, unless another is given."""
    rows = workspace.store.read(TABLE, settings_digest)
    if generation is None:
        generation = max(rows["generation"], default=0)
    models = rows.filter(generation=generation)["model"].to_list() or [None]
    return ServedModel(settings_digest, generation, models[0], None if models[-1] == models[0] else models[-1])


def reloaded(workspace: Workspace, served: ServedModel) -> ServedModel:
    return load(workspace, served.settings_digest, served.generation)


def record(workspace: Workspace, served: ServedModel, model: str) -> None:
    row = {"settings_digest": served.settings_digest, "generation": served.generation, "model": model}
    workspace.store.append(TABLE, [row | {"created_at": now()}], served.settings_digest)
