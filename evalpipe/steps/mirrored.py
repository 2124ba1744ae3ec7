"""The logs of `evalpipe.mirror`: what a candidate answered beside the served system. They are never traffic.

The store keeps where each answer lies. Its text is read, and pseudonymised, only for a request that a look has drawn.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from evalpipe.calls.failures import Failed
from evalpipe.config.base import expand
from evalpipe.config.project import Project
from evalpipe.identity import digest
from evalpipe.privacy.key import project_key
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.steps import erasures, outputs
from evalpipe.steps.trials import Trial
from evalpipe.store.engine import connect
from evalpipe.store.store import Store, frame, now
from evalpipe.systems.output import Output, cleaned
from evalpipe.systems.replies import amount, from_value
from evalpipe.traffic.files import file_state, matching_files, opened, shown
from evalpipe.traffic.ids import RequestIds

TABLE, FILES = "mirrored", "mirror_files"
_KEY = ["request_id", "mirror", "file"]


def unread(project: Project) -> list[Path]:
    files = _logs(project)
    read = set(Store.of(project).read(FILES).select("file", "size_bytes", "modified_ns").rows()) if files else ()
    return [path for path in files if file_state(project, path) not in read]


def run(project: Project) -> None:
    store, ids = Store.of(project), RequestIds(project)
    for path in unread(project):
        file, size, modified = file_state(project, path)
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
            store.append(TABLE, connection.sql(erasures.not_forgotten(project, connection, "from arrived")).pl())
        counts = {"answers": len(rows), "shed": shed, "damaged": damaged}
        store.append(FILES, [{"file": file, "size_bytes": size, "modified_ns": modified, "read_at": now(), **counts}])


def summary(project: Project) -> dict[str, Any]:
    """For `ingest --json`: the totals over each file's last reading, or nothing if there is no such file."""
    rows = Store.of(project).read(FILES).sort("read_at").unique("file", keep="last")
    return {"mirrored": rows.select("answers", "shed", "damaged").sum().row(0, named=True)} if len(rows) else {}


def outputs_of(trial: Trial) -> dict[str, Output]:
    """By item id, for the items that lack one. Only a mirror with the system's name and version counts."""
    project, name = trial.project, trial.system.name
    lacking = {item.request_id: item for item in outputs.lacking(trial, outputs.load(trial))}
    written = project.config.systems[name].version if lacking else None
    if written is None:
        return {}
    version = expand(written, f"systems.{name}.version")
    mine = (pl.col("mirror") == digest(name, version)) & pl.col("request_id").is_in(list(lacking))
    files = Store.of(project).read(TABLE, where=mine)["file"].unique().to_list()
    if not files:
        return {}
    key, ids = project_key(project, trial.task_set.about["key_digest"]), RequestIds(project)
    rules, found = PrivacyRules.of(project, trial.system.prompt_text), {}
    for path in _logs(project):
        for line in _lines(file, path) if (file := shown(project, path)) in files else ():
            if not (line and line["mirror_of"] and (line["system"], line["version"]) == (name, version)):
                continue
            if item := lacking.pop(ids.stored(line["mirror_of"]), None):
                found[item.item_id] = cleaned(_output(line), item, key, rules=rules)
    return found


def _logs(project: Project) -> list[Path]:
    config = project.config
    return matching_files(project, [*(config.logs.path if config.logs else ()), *config.shadow.mirrored], mirrors=True)


def _lines(file: str, path: Path) -> Iterator[dict[str, Any] | None]:
    """None for a line that a full disk or a kill cut short."""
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
