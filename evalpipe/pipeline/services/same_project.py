"""A worker refuses a run unless its checkout and store are those of the machine that queued the run."""

import socket
import uuid

import dagster as dg

from evalpipe.config.project import CONFIG_FILE
from evalpipe.config.services import ALONE
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.labels.run import label_files
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.run import outcomes

PROJECT_TAG = ".dagster/evalpipe_project"


def project_fingerprint(workspace: Workspace) -> str:
    """Return the value of PROJECT_TAG, which identifies the store and the settings."""
    return f"{_store_id(workspace)} {_settings_digest(workspace)}"


def require_same_project(workspace: Workspace, run: dg.DagsterRun) -> None:
    """Raise if this worker's store or settings differ from those of the machine that queued the run."""
    if PROJECT_TAG not in run.tags:
        return
    store_id, settings = run.tags[PROJECT_TAG].split()
    if settings != _settings_digest(workspace):
        raise out_of_date(CONFIG_FILE)
    if store_id != workspace.store.setting("id", str):
        raise EvalpipeError(
            f"The worker on {socket.gethostname()} has a store of its own. Set store in {CONFIG_FILE} to a bucket, or "
            "to a folder that every machine has mounted."
        )
    # A file that a person puts back is read again. A worker's old copy must not pass for that.
    if old := label_files.superseded(workspace):
        raise out_of_date(old[0])
    if outcomes.superseded(workspace):
        raise out_of_date("the files of logs.join")


def out_of_date(what: str) -> EvalpipeError:
    return EvalpipeError(
        f"The worker on {socket.gethostname()} does not have {what} as the rest of the team does. Bring its checkout "
        f"and its variables up to date. {ALONE}"
    )


def _store_id(workspace: Workspace) -> str:
    """A store is known by an id in it, as its path may differ from machine to machine."""
    workspace.store.settle("id", uuid.uuid4().hex)
    return str(workspace.store.setting("id", str))


def _settings_digest(workspace: Workspace) -> str:
    return digest(workspace.config.model_dump_json(exclude={"services", "store", "sealed_store"}))
