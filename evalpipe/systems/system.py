"""Works out a system's identity, which is a digest of all that can change its outputs and of nothing else."""

import json
import os
import re
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from evalpipe.calls.headers import identifying_decoding, identifying_headers, settings_named_like_secrets
from evalpipe.calls.libraries import libraries_of
from evalpipe.calls.modules import (
    code_files,
    function_digest,
    function_files,
    named_digests,
    source_digest,
    source_file,
)
from evalpipe.calls.named_files.finding import inputs_of
from evalpipe.calls.route import route_to
from evalpipe.calls.secrets import identifying, map_text, public
from evalpipe.config import callables
from evalpipe.config.project import CONFIG_FILE, LOGGED
from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.identity import digest, file_digest
from evalpipe.store.store import Store, records
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.files import find_files

ELEMENTS = ("model", "prompt", "retrieval_snapshot", "tools", "decoding", "post_processing")
NONE = "none"
_INTERPRETER = re.compile(r"(python[\d.]*|sh|bash)(\.exe)?")
_LITTER = re.compile(r"(^|/)(\.|__pycache__/)")


@dataclass(frozen=True)
class SystemDescription:
    """A system as a result names it."""

    name: str
    system_id: str
    tuple: dict[str, str | None]
    """Its six elements, and the version of the judge that scored it."""


@dataclass(frozen=True)
class System:
    name: str
    kind: str
    """It is model, python, command, http, recorded or logged."""
    system_id: str
    elements: dict[str, str]
    """Each of `ELEMENTS` as a short text, which differs whenever the element does."""
    prompt_text: str | None = None
    libraries: dict[str, str] = field(default_factory=dict, compare=False)
    """The installed packages and the endpoints that its code has on this machine."""

    def described(self, judge_version: str | None) -> SystemDescription:
        return SystemDescription(self.name, self.system_id, {**self.elements, "judge_version": judge_version})

    @property
    def prompt_mark(self) -> str:
        """The prompt's digest. If evalpipe cannot see the prompt, the system's whole id stands for it."""
        return self.system_id if self.elements["prompt"] == NONE else self.elements["prompt"]


def stored_system(row: Mapping[str, Any]) -> System:
    """Build a system from its row in `systems`."""
    return System(row["name"], row["kind"], row["system_id"], {name: row[name] for name in ELEMENTS})


def resolve_system(workspace: Workspace, name: str, *, fresh: bool = False) -> System:
    """Return the system as its files are now, or with `fresh` under a new id that has no outputs. No code is run."""
    if name == LOGGED:
        return System(LOGGED, LOGGED, digest(LOGGED), dict.fromkeys(ELEMENTS, "as logged"))
    if name not in workspace.config.systems:
        workspace.config.refuse_list(name)
        known = [*workspace.config.systems, LOGGED]
        raise EvalpipeError(f'There is no system "{name}" in {CONFIG_FILE}. {suggest(name, known)}')
    config, where = workspace.config.systems[name], f"systems.{name}"
    prompt = workspace.read_text(config.prompt, f"{where}.prompt") if config.prompt else None
    tools = tools_of(workspace, config, where)
    post, decoding = config.post_processing, identifying_decoding(config.decoding, where)
    post_digest = post and function_digest(
        workspace, post, f"{where}.post_processing", _element_paths(workspace, config, where)
    )
    elements = {
        "model": _model_element(workspace, config, where),
        "prompt": NONE if prompt is None else digest(prompt),
        "retrieval_snapshot": _snapshot(workspace, config, where),
        "tools": _tools_element(config, tools),
        "decoding": json.dumps(decoding, sort_keys=True) if decoding else NONE,
        "post_processing": f"{post} {post_digest}" if post else NONE,
    }
    libraries = _libraries(workspace, config, where)
    if config.kind != "recorded":
        # An item keeps its id when its media are withheld, and what was answered with them must not be compared then.
        elements["model"] += " with media" if workspace.config.privacy.media else ""
        elements["model"] += _other_libraries(workspace.store, config.kind, elements, libraries)
        elements = _after_fresh_starts(workspace.store, config.kind, elements, fresh)
    return System(name, config.kind, digest(config.kind, elements), elements, prompt, libraries)


def _libraries(workspace: Workspace, config: callables.System, where: str) -> dict[str, str]:
    functions = filter(None, [config.python, config.post_processing])
    sources = [file for function in functions for file in function_files(workspace.root, function, where)]
    words, files = _command(workspace, config, where) if config.command else ([], [])
    return libraries_of(workspace.root, [*sources, *files], next(iter(words), None))


def _other_libraries(store: Store, kind: str, elements: dict[str, str], libraries: dict[str, str]) -> str:
    """Name the libraries that are not those with which the system was first run, as " under openai==2.1.0".

    Only such a difference enters the id, so a package that one machine lacks does not part it from the others.
    """
    if not libraries:
        return ""
    rows = store.read("systems", digest(kind, _after_fresh_starts(store, kind, elements, False))).sort("first_run_at")
    first: dict[str, str] = next(filter(None, (row["libraries"] for row in records("systems", rows))), {})
    other = [f"{name}=={version}" for name, version in sorted(libraries.items()) if first.get(name, version) != version]
    return f" under {','.join(other)}" if other else ""


def _after_fresh_starts(store: Store, kind: str, elements: dict[str, str], one_more: bool) -> dict[str, str]:
    """Add to the elements the number of times that --fresh has started the system again.

    Each start has an id of its own, and the last that the store knows is the current one. So all machines on a store
    agree on it, and past verdicts keep the outputs that they rest on.
    """

    def numbered(start: int) -> dict[str, str]:
        return elements | {"model": f"{elements['model']} fresh {start}"} if start else elements

    def is_unused(start: int) -> bool:
        return not store.names("systems", digest(kind, numbered(start)))

    # A nightly --fresh makes hundreds of starts, and in a bucket each look is a request.
    limit = 1
    while not is_unused(limit):
        limit *= 2
    latest = bisect_left(range(1, limit), True, key=is_unused)
    return numbered(latest + 1 if one_more and not is_unused(latest) else latest)


def tools_of(workspace: Workspace, config: callables.System, where: str) -> Any:
    """Return the tools, written in place or in a JSON file. For any kind but `model`, a plain name will do."""
    tools = config.tools
    if isinstance(tools, str) and tools.endswith(".json"):
        try:
            tools = json.loads(workspace.read_text(tools, f"{where}.tools"))
        except ValueError as error:
            raise EvalpipeError(f"{config.tools} ({where}.tools) is not valid JSON: {error}. Correct it.") from None
    if config.kind == "model" and tools and not (isinstance(tools, list) and all(isinstance(t, dict) for t in tools)):
        raise EvalpipeError(f"{where}.tools is not a list of tools. List them in OpenAI's form, or name a .json file.")
    return tools


def _tools_element(config: callables.System, tools: Any) -> str:
    """A model that lists no tools is offered the logged ones, and so differs from one with an empty list."""
    offered = digest(tools) if tools or (tools == [] and config.kind == "model") else NONE
    return f"{offered} max_tool_rounds {config.max_tool_rounds}" if config.max_tool_rounds else offered


def table_digest(workspace: Workspace, table: Table) -> str:
    """Return the digest of a recorded table's files, and of how they are read."""
    return digest(sorted(file_digest(file) for file in find_files(workspace, table.path)), table.fields)


def _model_element(workspace: Workspace, config: callables.System, where: str) -> str:
    """Describe what gives the answers: its name, its version, and a digest of what the name does not tell."""
    declared = public(config.model, where) if config.model else None
    behind: object = config.api_base and public(config.api_base, where)
    name = config.kind
    if config.python:
        code = function_digest(workspace, config.python, where, _element_paths(workspace, config, where))
        name, behind = config.python, [behind, code]
    elif config.command:
        behind = [behind, _command_contents(workspace, config, where)]
    elif config.http:
        request = map_text(config.http.model_dump(exclude={"headers"}), lambda text: public(text, where))
        if headers := identifying_headers(config.http.headers, f"{where}.http.headers"):
            request["headers"] = headers
        behind = [behind, request]
    elif config.recorded:
        behind = [behind, table_digest(workspace, config.recorded)]
    else:
        provider, model, behind = route_to(config, where).identity
        name, declared = f"{provider}/{model}", None
    if settings := settings_named_like_secrets(config, workspace.root):
        behind = [behind, settings]
    version = config.version and f"version {identifying(config.version, f'{where}.version')}"
    return " ".join(filter(None, [name, declared, version, digest(behind) if behind else None]))


def _snapshot(workspace: Workspace, config: callables.System, where: str) -> str:
    if config.retrieval_snapshot is None:
        return NONE
    name = identifying(config.retrieval_snapshot, f"{where}.retrieval_snapshot")
    if file := _project_file(workspace.root, name):
        return f"{file.name} {file_digest(file)}"
    folder = Path(os.path.normpath(workspace.root / name))
    if workspace.root not in folder.parents or not os.path.isdir(folder):  # noqa: PTH112 (as in _project_file)
        return name
    files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.is_file()}
    kept = {path: file_digest(file) for path, file in files.items() if not _LITTER.search(path)}
    return f"{folder.name} {digest(kept)}"


def _element_paths(workspace: Workspace, config: callables.System, where: str) -> list[Path]:
    """Return the files and folders that are elements of the system in their own right."""
    tools = config.tools if isinstance(config.tools, str) and config.tools.endswith(".json") else None
    names = filter(None, [config.prompt, config.retrieval_snapshot, tools])
    paths = (Path(os.path.normpath(workspace.root / public(name, where))) for name in names)
    return [path for path in paths if workspace.root in path.parents]


def is_opaque(workspace: Workspace, name: str) -> bool:
    """Whether the system can change with no trace in its id: a URL or an outside program, with no `version`."""
    config = workspace.config.systems.get(name)
    if config is None or config.version or config.kind not in ("http", "command"):
        return False
    if config.kind == "http":
        return True
    program, *arguments = _command(workspace, config, f"systems.{name}")[0]
    # A bare name is looked for on the PATH, even if the project has a file that is called so.
    if Path(program).name != program and _project_file(workspace.root, program):
        return False
    script = next((word for word in arguments if not word.startswith("-")), "")
    if "-m" in arguments[:2] and script.replace(".", "_").isidentifier():
        script = str(source_file(workspace.root, f"{script}.__main__") or source_file(workspace.root, script) or "")
    return not (_INTERPRETER.fullmatch(Path(program).name) and _project_file(workspace.root, script))


def files_of(workspace: Workspace, name: str) -> set[Path]:
    """Return the system's prompt and tools, its code, and the files that this code reads."""
    config, where = workspace.config.systems[name], f"systems.{name}"
    files = set(_element_paths(workspace, config, where))
    for function in filter(None, [config.python, config.post_processing]):
        sources = function_files(workspace.root, function, where)
        files.update(sources, inputs_of(workspace, sources, entry=function.partition(":")[2]).files)
    if config.command:
        words, sources = _command(workspace, config, where)
        files.update(sources, inputs_of(workspace, sources, words).files)
    return files


def _command_contents(workspace: Workspace, config: callables.System, where: str) -> object:
    words, files = _command(workspace, config, where)
    return words, [
        *map(source_digest, files),
        *named_digests(workspace, files, words, _element_paths(workspace, config, where)),
    ]


def _command(workspace: Workspace, config: callables.System, where: str) -> tuple[list[str], list[Path]]:
    """Return the command's words, and the project's files that they name or import."""
    words = [public(word, f"{where}.command").replace(str(workspace.root), ".") for word in config.command_words]
    paths = [word.rpartition("=")[2] if word.startswith("-") else word for word in words]
    modules = [word for flag, word in pairwise(words) if flag == "-m" and word.replace(".", "_").isidentifier()]
    sources = [
        (source_file(workspace.root, name), name) for module in modules for name in (module, f"{module}.__main__")
    ]
    files = []
    for path, module in [*((path, None) for path in paths), *sources]:
        if path and (file := _project_file(workspace.root, str(path))):
            files += code_files(workspace.root, file, module) if file.suffix == ".py" else [file]
    return words, files


def _project_file(root: Path, written: str) -> Path | None:
    """Return the project's file of that name. A virtual environment does not count, as it differs between machines."""
    file = Path(os.path.normpath(root / written))
    if not os.path.isfile(file) or not file.is_relative_to(root):  # noqa: PTH113 (Path.is_file raises on a long word)
        return None
    folders = [folder for folder in file.parents if folder.is_relative_to(root) and folder != root]
    return None if any((folder / "pyvenv.cfg").exists() for folder in folders) else file
