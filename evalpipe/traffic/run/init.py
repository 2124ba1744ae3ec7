"""Writes a starting evalpipe.yaml for the user's logs. No file is ever overwritten."""

import glob
import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalpipe.config.project import CONFIG_FILE, Config
from evalpipe.errors import EvalpipeError
from evalpipe.results import FLATTENED
from evalpipe.store.disk import publish
from evalpipe.store.workspace import Workspace
from evalpipe.templates.starter import USUAL_MODEL, starter
from evalpipe.traffic.files import find_files, matching_files, shown
from evalpipe.traffic.logged_tools import by_steps, calls_in
from evalpipe.traffic.proposal import Proposal, propose
from evalpipe.traffic.survey import survey

_USUAL_FOLDER = "logs"


@dataclass(frozen=True)
class Initialised:
    config: str
    """The path of the file that was written."""
    files: int
    requests_seen: int
    proposal: Proposal = field(metadata=FLATTENED)
    model: str
    model_given: bool


def run(folder: Path, logs: Sequence[str], model: str | None = None, api_base: str | None = None) -> Initialised:
    workspace, target = Workspace(folder.resolve(), Config()), folder / CONFIG_FILE
    already_exists = EvalpipeError(
        f"{target} exists already, and is left as it is. Edit it, or start in another folder."
    )
    if target.exists():
        raise already_exists
    if api_base and not model:
        raise EvalpipeError("An endpoint was given without a model. Name the model that it serves with --model.")
    if not logs and not matching_files(workspace, [_USUAL_FOLDER]):
        raise EvalpipeError(
            "Name your logs or your test cases, as in `evalpipe init logs/` or `evalpipe init cases.csv`. "
            "With neither at hand, run `evalpipe demo`."
        )
    files = find_files(workspace, logs or [_USUAL_FOLDER])
    paths = _as_pattern(workspace, logs or [_USUAL_FOLDER], files)
    seen = survey({shown(workspace, file): file for file in files})
    proposal = by_steps(propose(seen), calls) if (calls := calls_in(seen)) else propose(seen)
    text = starter(
        paths=paths,
        log_format=proposal.format,
        fields=proposal.fields,
        attributes=proposal.attributes,
        strata=proposal.strata,
        names=proposal.names,
        prose=proposal.prose,
        size=proposal.size,
        has_steps=proposal.turns == "all",
        has_outputs=proposal.has_outputs,
        has_contexts="context" in proposal.fields or any(path[0] == "context" for path in seen.columns),
        model=model,
        api_base=api_base,
    )
    if not publish(target, lambda draft: draft.write_text(text, encoding="utf-8")):
        raise already_exists
    return Initialised(str(target), len(files), seen.rows, proposal, model or USUAL_MODEL, model is not None)


def _as_pattern(workspace: Workspace, written: Sequence[str], files: Sequence[Path]) -> list[str]:
    """Recover the glob that a shell has expanded, so that tomorrow's log is found too."""
    if len(written) > 1 and len({os.path.split(path)[0] for path in written}) == 1:
        pattern = posixpath.join(glob.escape(os.path.split(written[0])[0]), f"*{files[0].suffix}")
        if matching_files(workspace, [pattern]) == list(files):
            return [pattern]
    return list(written)
