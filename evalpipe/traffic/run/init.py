"""A starting evalpipe.yaml for the user's own logs. No file is ever overwritten."""

import glob
import os
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evalpipe.config.project import CONFIG_FILE, Config
from evalpipe.errors import EvalpipeError
from evalpipe.store.disk import publish
from evalpipe.store.workspace import Workspace
from evalpipe.templates.starter import USUAL_MODEL, starter
from evalpipe.traffic.files import find_files, matching_files, shown
from evalpipe.traffic.proposal import propose
from evalpipe.traffic.survey import survey

_USUAL_FOLDER = "logs"


def run(folder: Path, logs: Sequence[str], model: str | None = None, api_base: str | None = None) -> dict[str, Any]:
    """Write the file, and give what `init --json` prints."""
    workspace, target = Workspace(folder.resolve(), Config()), folder / CONFIG_FILE
    taken = EvalpipeError(f"{target} exists already, and is left as it is. Edit it, or start in another folder.")
    if target.exists():
        raise taken
    if api_base and not model:
        raise EvalpipeError("An endpoint was given without a model. Name the model that it serves with --model.")
    if not logs and not matching_files(workspace, [_USUAL_FOLDER]):
        raise EvalpipeError("Name your logs, as in `evalpipe init logs/requests.jsonl`. `evalpipe demo` needs none.")
    files = find_files(workspace, logs or [_USUAL_FOLDER])
    paths = _as_pattern(workspace, logs or [_USUAL_FOLDER], files)
    seen = survey({shown(workspace, file): file for file in files})
    found = propose(seen)
    text = starter(
        paths=paths,
        log_format=found.format,
        fields=found.fields,
        attributes=found.attributes,
        strata=found.strata,
        names=found.names,
        has_outputs=found.has_outputs,
        has_contexts="context" in found.fields or any(path[0] == "context" for path in seen.columns),
        model=model,
        api_base=api_base,
    )
    if not publish(target, lambda draft: draft.write_text(text, encoding="utf-8")):
        raise taken
    about = {"config": str(target), "files": len(files), "requests_seen": seen.rows}
    return about | vars(found) | {"model": model or USUAL_MODEL, "model_given": model is not None}


def _as_pattern(workspace: Workspace, written: Sequence[str], files: Sequence[Path]) -> list[str]:
    """The glob that a shell has expanded, so that tomorrow's log is found too."""
    if len(written) > 1 and len({os.path.split(one)[0] for one in written}) == 1:
        pattern = posixpath.join(glob.escape(os.path.split(written[0])[0]), f"*{files[0].suffix}")
        if matching_files(workspace, [pattern]) == list(files):
            return [pattern]
    return list(written)
