"""Writes a GitHub Actions workflow that gates this project. A file that exists is never written over."""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2

from evalpipe.calls.journal import JOURNAL_FILE
from evalpipe.calls.route import route_to
from evalpipe.config.base import variables_in
from evalpipe.config.project import Project
from evalpipe.config.release import Release
from evalpipe.errors import EvalpipeError
from evalpipe.privacy.run.key import KEY_FILE, KEY_VARIABLE
from evalpipe.releases.run import committed_store
from evalpipe.store.disk import publish
from evalpipe.store.store import sealed_address
from evalpipe.store.workspace import Workspace

FILE = ".github/workflows/evalpipe.yml"
_COMMIT = "GIT_SHA"
# In GitHub's filters * stops at a slash, and ? and + repeat the character before them.
_AS_FILTER = str.maketrans({"*": "**", "?": "[0-9A-Za-z]", "+": r"\+"})


@dataclass(frozen=True)
class _Checkout:
    """A store that is kept in a repository of its own, as it holds users' messages and grows with every run."""

    id: str
    path: str

    @property
    def name(self) -> str:
        return self.id.replace("_", " ")

    @property
    def for_releases(self) -> bool:
        return self.id == "sealed_store"

    @property
    def repository(self) -> str:
        return f"vars.EVALPIPE_{self.id.upper()}_REPOSITORY"

    @property
    def key(self) -> str:
        return f"secrets.EVALPIPE_{self.id.upper()}_SSH_KEY"


@dataclass(frozen=True, slots=True)
class WrittenWorkflow:
    workflow: str
    candidate: str | None
    settings: dict[str, str]
    """The variables and secrets to set in the repository, each with what it should hold."""
    notes: list[str]
    shared_store: bool


def run(project: Workspace, *, shared_store: bool = False) -> WrittenWorkflow:
    """Write the workflow at the top of the repository. A project that has releases or a team's store shares that."""
    config = project.config
    top = next((folder for folder in (project.root, *project.root.parents) if (folder / ".git").exists()), project.root)
    candidate, variables = _candidate(project), _variables(project)
    if (top / FILE).exists():
        raise _exists_already(top)
    stores, notes = _stores(project, top)
    is_teams = not stores or config.sealed_store or config.release or (project.path(config.store) / ".git").exists()
    if not (shared := shared_store or bool(is_teams)):
        notes, stores = _on_committing(project, stores[0].path), []
    required = {"vars.EVALPIPE_SOURCE": "where to install evalpipe from, as git+https://HOST/OWNER/evalpipe@COMMIT"}
    if not candidate:
        required["vars.EVALPIPE_CANDIDATE"] = "the system to gate"
    for store in stores:
        required[store.repository] = f"the private repository that holds the {store.name}, as OWNER/NAME"
        required[store.key] = "a deploy key that may write to that repository"
    if shared or committed_store.needs_the_key(project):
        key = "the team's key" if _is_bucket(config.store) else f"the contents of {KEY_FILE}"
        required[f"secrets.{KEY_VARIABLE}"] = key
    else:
        del variables[KEY_VARIABLE]
    others = {value: "as on your machine, if the gate needs it" for value in variables.values() if "secrets." in value}
    if _is_bucket(config.store) or _is_bucket(config.sealed_store):
        aws, needed = _aws(sealed_apart=_is_bucket(config.sealed_store))
        variables, required = variables | aws, required | needed
        others["vars.AWS_ENDPOINT_URL"] = "the storage's address, unless it is Amazon's"
    settings = required | {name: meaning for name, meaning in others.items() if name not in required}
    text = _template().render(
        settings=settings,
        required=required,
        tags=(config.release or Release(system="any")).tags.translate(_AS_FILTER),
        project=_within(project.root, top),
        candidate=candidate,
        stores=stores,
        shared=shared,
        journal=_within(project.local / JOURNAL_FILE, top),
        never_committed=[]
        if shared
        else [_within(project.path(sealed_address(project)).resolve(), top), f"*{KEY_FILE}"],
        cached_for=_cached_for(project, candidate),
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
        installs="".join(f" {shlex.quote(word)}" for word in _installs(project, top)),
        variables=variables,
    )
    if not shared:
        committed_store.write_gitignore(project)
    if not publish(top / FILE, lambda draft: draft.write_text(text, encoding="utf-8")):
        raise _exists_already(top)
    return WrittenWorkflow(str(top / FILE), candidate, settings, notes, shared)


def _exists_already(top: Path) -> EvalpipeError:
    return EvalpipeError(f"{top / FILE} exists already, and is left as it is. Edit it, or delete it first.")


def _on_committing(project: Workspace, store: str) -> list[str]:
    if committed_store.has_cases_alone(project):
        return ["Commit the file of cases. The store stays on this machine."]
    return [
        f"Commit the task set with `git add {shlex.quote(store)}`, and again after `rotate` or labelling. It holds "
        "users' pseudonymised messages; its .gitignore keeps the sealed ones out. For a store that is kept apart, "
        "delete the workflow and that .gitignore, and pass --shared-store."
    ]


def _cached_for(project: Project, candidate: str | None) -> str:
    """Return the part of the cache's key that changes with what a system's id may miss, so that no answer is stale."""
    systems = [system for name, system in project.config.systems.items() if candidate in (None, name)]
    if any(system.command or system.http for system in systems):
        return "${{ github.sha }}"
    if any(system.python or system.post_processing for system in systems):
        return "${{ hashFiles('**/*.py', '**/requirements*.txt') }}"
    return "models"


def _template() -> jinja2.Template:
    """Load the template, with other delimiters than Jinja's usual braces, which are GitHub's too."""
    environment = jinja2.Environment("<%", "%>", "<<", ">>", trim_blocks=True, keep_trailing_newline=True)
    environment.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    environment.filters["shell"] = shlex.join
    return environment.from_string(files("evalpipe.templates").joinpath("github/workflow.yml.jinja").read_text("utf-8"))


def _candidate(project: Project) -> str | None:
    """Return the system to gate, but never a guess among several: gating the wrong one would pass any change."""
    config = project.config
    others = [name for name in config.systems if name not in (config.gate.baseline, config.gate.floor)]
    return config.release.system if config.release else others[0] if len(others) == 1 else None


def _variables(project: Project) -> dict[str, str]:
    """Return the gate's environment variables, each as one of GitHub's expressions."""
    config = project.config
    names = [
        KEY_VARIABLE,
        *variables_in(config.model_dump_json(include={"systems", "judges", "store", "sealed_store"})),
    ]
    for name, callee in [*config.systems.items(), *config.judges.items()]:
        if callee.api_key_env:
            names.append(callee.api_key_env)
        elif callee.kind == "model" and not variables_in(callee.model or ""):
            names += route_to(callee, name).credential_variables
    # GitHub sets its own, and allows no secret such a name.
    wanted = (name for name in names if re.fullmatch(r"(?!GITHUB_)[A-Za-z_]\w*", name, re.ASCII))
    return {name: "github.sha" if name == _COMMIT else f"secrets.{name}" for name in wanted}


def _stores(project: Project, top: Path) -> tuple[list[_Checkout], list[str]]:
    checkouts, notes = [], []
    for key, written in (("store", project.config.store), ("sealed_store", project.config.sealed_store)):
        if written is None or _is_bucket(written):
            continue
        folder = None if "://" in written or variables_in(written) else project.path(written).resolve()
        if folder and folder.is_relative_to(top) and not project.root.is_relative_to(folder):
            checkouts.append(_Checkout(key, _within(folder, top)))
        else:
            notes.append(f"{key} is {written}, which the workflow does not fetch. Give the runner access to it.")
    return checkouts, notes


def _is_bucket(written: str | None) -> bool:
    return (written or "").startswith("s3://")


def _aws(*, sealed_apart: bool) -> tuple[dict[str, str], dict[str, str]]:
    """Return the gate's variables, and the settings that they need. Only a tag gets the key to the sealed store."""
    variables = {name: f"vars.{name}" for name in ("AWS_REGION", "AWS_ENDPOINT_URL")}
    settings = {"vars.AWS_REGION": "the bucket's region"}
    for name, part in (("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "secret")):
        variables[name] = usual = f"secrets.{name}"
        settings[usual] = f"the {part} of a key that may list, read and add to the store"
        if sealed_apart:
            variables[name] = f"github.ref_type == 'tag' && secrets.RELEASE_{name} || {usual}"
            settings[f"secrets.RELEASE_{name}"] = f"the {part} of a key that may use the sealed store too"
    return variables, settings


def _installs(project: Project, top: Path) -> Iterator[str]:
    for folder in dict.fromkeys([top, project.root]):
        if (folder / "requirements.txt").is_file():
            yield from ("-r", _within(folder / "requirements.txt", top))


def _within(path: Path, top: Path) -> str:
    written = path.relative_to(top).as_posix()
    if not re.fullmatch(r"[\w ./+-]+", written):
        raise EvalpipeError(f'"{written}" cannot be written in a workflow. Name it with letters, digits and _ . + -')
    return written
