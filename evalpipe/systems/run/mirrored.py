"""The logs of `evalpipe.mirror`: what a candidate answered beside the served system. They are never traffic.

The store keeps where each answer lies. Its text is read, and pseudonymised, only for a request that a look has drawn.
"""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from evalpipe.calls.failures import Failed
from evalpipe.calls.modules import function_files
from evalpipe.calls.secrets import Secrets, secrets_in
from evalpipe.config.base import expand
from evalpipe.identity import digest
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.privacy.run import erasures
from evalpipe.privacy.run.key import project_key
from evalpipe.store.engine import connect
from evalpipe.store.store import frame, now
from evalpipe.store.workspace import Workspace
from evalpipe.systems.origin import last_edited
from evalpipe.systems.replies import amount, from_value
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial
from evalpipe.systems.source_mark import source_mark
from evalpipe.tasksets.output import Output, cleaned, without_secrets
from evalpipe.traffic.files import file_state, matching_files, opened, shown
from evalpipe.traffic.ingested import MirroredTotals
from evalpipe.traffic.run.ids import RequestIds
from evalpipe.wording import counted

TABLE, FILES = "mirrored", "mirror_files"
_KEY = ["request_id", "mirror", "file"]


def unread(workspace: Workspace) -> list[Path]:
    files = _logs(workspace)
    read = set(workspace.store.read(FILES).select("file", "size_bytes", "modified_ns").rows()) if files else ()
    return [path for path in files if file_state(workspace, path) not in read]


def run(workspace: Workspace) -> None:
    store, ids = workspace.store, RequestIds(workspace)
    for path in unread(workspace):
        file, size, modified = file_state(workspace, path)
        rows, shed, damaged = [], 0, 0
        for line in _lines(file, path):
            if line is None:
                damaged += 1
                continue
            shed += line["shed"]
            if line["mirror_of"] is not None:
                mirror = digest(line["system"], line["version"])
                rows.append({"request_id": ids.stored(line["mirror_of"]), "mirror": mirror, "file": file})
        known = store.read(TABLE, where=pl.col("file") == file)
        with connect() as connection:
            connection.register("arrived", frame(TABLE, rows).unique().join(known, on=_KEY, how="anti"))
            store.append(TABLE, connection.sql(erasures.not_forgotten(workspace, connection, "from arrived")).pl())
        counts = {"answers": len(rows), "shed": shed, "damaged": damaged}
        store.append(FILES, [{"file": file, "size_bytes": size, "modified_ns": modified, "read_at": now(), **counts}])


def totals(workspace: Workspace) -> MirroredTotals | None:
    """Add up the last reading of each mirror's log. Return None if there is no such log."""
    rows = workspace.store.read(FILES).sort("read_at").unique("file", keep="last")
    return MirroredTotals(*rows.select("answers", "shed", "damaged").sum().row(0)) if len(rows) else None


def outputs_of(trial: Trial) -> dict[str, Output]:
    """Return by item id the mirror's answers for the items that lack an output."""
    workspace = trial.workspace
    lacking = {item.request_id: item for item in outputs.lacking(trial, outputs.load(trial))}
    lines = {request: line for request, line, objection in _answers(trial, lacking) if not objection}
    if not lines:
        return {}
    key = project_key(workspace, trial.task_set.about.key_digest)
    rules = PrivacyRules.of(workspace, trial.system.prompt_text)
    secrets = Secrets(secrets_in(workspace.config.systems[trial.system.name].model_dump_json()))
    return {
        lacking[request].item_id: cleaned(without_secrets(_output(line), secrets), lacking[request], key, rules=rules)
        for request, line in lines.items()
    }


def notes(trial: Trial) -> list[str]:
    """Say how many of the items a mirror has answered for this system, and why any other answers were passed over."""
    requests = {item.request_id for item in trial.task_set.items}
    counts = Counter(why for _, why in {(request, why) for request, _, why in _answers(trial, requests)})
    return [
        f"Mirrored answers to {counted(count, 'item')} were not used: {why}."
        if why
        else f"A mirror has answered {count:,} of {counted(len(requests), 'item')}."
        for why, count in sorted(counts.items())
    ]


def _answers(trial: Trial, requests: Collection[str | None]) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Yield the lines with the system's name on these requests, each with any reason not to use it."""
    workspace = trial.workspace
    files = set(workspace.store.read(TABLE, where=pl.col("request_id").is_in(list(requests)))["file"])
    if not files:
        return
    ids, objection = RequestIds(workspace), _objection(trial)
    for path in _logs(workspace):
        for line in _lines(file, path) if (file := shown(workspace, path)) in files else ():
            is_this_system = line and line["mirror_of"] and line["system"] == trial.system.name
            if line and is_this_system and (request := ids.stored(line["mirror_of"])) in requests:
                yield request, line, objection(line)


def _objection(trial: Trial) -> Callable[[dict[str, Any]], str]:
    """Return a function that says why a line may be another system's, which may have had the same name and version."""
    workspace, system = trial.workspace, trial.system
    config, where = workspace.config.systems[system.name], f"systems.{system.name}"
    version = config.version and expand(config.version, f"{where}.version")
    sources = (
        [source_mark(file) for file in function_files(workspace.root, config.python, where)] if config.python else []
    )
    others = workspace.store.read("systems").filter(pl.col("system_id") != system.system_id, name=system.name)
    is_reused = any(f" version {version} " in f"{model} " for model in others["model"])
    edited_s = last_edited(workspace, system.name)

    def objection(line: dict[str, Any]) -> str:
        if line["version"] != version:
            return f"their version is not {where}.version"
        if (source := line.get("source")) and source not in sources and source[0] in (name for name, _ in sources):
            return f"{source[0]} was another when they were made"
        if is_reused:
            return f"{where} has changed under the same version, so they may be the earlier system's"
        if config.python and config.post_processing:
            return f"a mirror does not apply {where}.post_processing"
        with suppress(KeyError, TypeError, ValueError):
            if datetime.fromisoformat(line["at"]).timestamp() < edited_s:
                return f"a file of {where} has been edited since they were made"
        return ""

    return objection


def file_names(workspace: Workspace) -> list[str]:
    return [shown(workspace, path) for path in _logs(workspace)]


def _logs(workspace: Workspace) -> list[Path]:
    config = workspace.config
    return matching_files(
        workspace, [*(config.logs.path if config.logs else ()), *config.shadow.mirrored], mirrors=True
    )


def _lines(file: str, path: Path) -> Iterator[dict[str, Any] | None]:
    """Yield each line of a mirror's log, or None for one that a full disk or a kill cut short."""
    with opened(file, path) as content:
        for text in filter(bytes.strip, content):
            line = None
            with suppress(ValueError):
                line = json.loads(text)
            match line:
                case {"mirror_of": str() | None, "system": str(), "version": str(), "shed": int()}:
                    yield line
                case _:
                    yield None


def _output(line: dict[str, Any]) -> Output:
    try:
        output = Output(error=str(line["failure"])) if line.get("failure") else from_value(line.get("reply"))
    except Failed as failure:
        output = Output(error=str(failure))
    return replace(output, latency_ms=amount(line.get("latency_ms")))
