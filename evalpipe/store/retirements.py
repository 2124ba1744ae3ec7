"""The dimensions that have been taken out of the gate. The store says which, so every machine that shares it agrees."""

from collections.abc import Iterator, Mapping

from evalpipe.store.workspace import Workspace

TABLE = "retirements"


def retired(workspace: Workspace) -> dict[str, str]:
    """Return the reason for each retired dimension of the rubric. A dimension's last row decides."""
    rows = workspace.store.read(TABLE)
    last = {row["dimension"]: row for row in rows.to_dicts()}
    return {name: last[name]["reason"] for name in workspace.config.rubric if name in last and last[name]["retired"]}


def on_retired(reasons: Mapping[str, str]) -> Iterator[str]:
    for name, reason in reasons.items():
        yield f'{name} is retired ("{reason}"), so it was not judged and a drop in it would go unseen.'
