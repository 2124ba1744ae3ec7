"""The answer where the baseline is a commit that has the same system as the candidate. See also `held`.

It is not recorded: it says nothing about the system, so no shadow run or later baseline may rest on it.
"""

from collections.abc import Sequence
from pathlib import Path

from evalpipe.calls.imports import with_imports
from evalpipe.calls.modules import function_files, source_file
from evalpipe.calls.named_files.finding import inputs_of
from evalpipe.calls.secrets import public
from evalpipe.checks.summary import rules_of
from evalpipe.errors import either
from evalpipe.gate.decision import Reason
from evalpipe.gate.result import GateResult
from evalpipe.gate.run.removed_cases import RemovedCases
from evalpipe.store.workspace import Workspace
from evalpipe.systems.commits.finding import GIT, repository_around
from evalpipe.systems.run.trials import Trial, baseline_of, trial_of
from evalpipe.systems.system import files_of
from evalpipe.tasksets.run import task_sets

_PROSE_AND_DATA = {".md", ".rst", ".txt", ".csv", ".jsonl", ".xlsx", ".parquet", ".yaml", ".yml"}
_MOST_NAMED = 3
_FIX = 'Give it version: "${GIT_SHA}", so that each commit is a system of its own.'


def result(workspace: Workspace, name: str, baseline_name: str | None, *, must_run: bool) -> GateResult | None:
    """Return None if there are two systems to compare. A release and --fresh `must_run`, and never pass here."""
    if not (baseline_name or "").startswith(GIT):
        return None
    candidate = trial_of(task_sets.load(workspace), name)
    baseline = baseline_of(candidate.task_set, baseline_name, candidate=candidate.system)
    assert baseline.committed is not None
    system, commit = candidate.system, baseline.committed.commit
    if (must_run or system.system_id != baseline.system.system_id) and not baseline.committed.is_opaque:
        return None
    doubt = None
    if baseline.committed.is_opaque:
        doubt = f"{system.name} has no version at {commit[:10]}, so no output is known to be that commit's. {_FIX}"
    elif system.kind == "http":
        doubt = (
            f"{system.name} has the same URL and version at {commit[:10]}, and nothing tells its outputs then from "
            f"those of the code that it serves today. {_FIX} Then score each commit while it is served."
        )
    elif unseen := _changed_code(candidate, commit):
        named = either([path.as_posix() for path in unseen[:_MOST_NAMED]], "and")
        doubt = f"{system.name} may use {named}, which changed after {commit[:10]} and is no part of its id. {_FIX}"
    same = f"{system.name} is the same system as at the commit {commit[:10]}, so nothing was run, checked or judged."
    return GateResult(
        verdict="inconclusive" if doubt else "promote",
        proven=not doubt,
        claim=None if doubt else same,
        task_set=candidate.task_set.version,
        candidate=system.described(None),
        baseline=baseline.system.described(None),
        judge=None,
        reasons=(Reason("missing", None, None, doubt),) if doubt else (),
        would_decide={},
        rules=rules_of(candidate.workspace, {}),
        retired={},
        notes=tuple(RemovedCases.since(baseline).notes),
    )


def _changed_code(candidate: Trial, commit: str) -> list[Path]:
    """The changed files that the system may run although its id is the same, such as those of another package."""
    workspace, config = candidate.workspace, candidate.config
    if config is None:
        return []
    repository = repository_around(workspace)
    changed, words = repository.changed_since(commit), config.command_words if config.command else []
    # Outside the project's folder, a snapshot is known by its name alone.
    if config.retrieval_snapshot:
        snapshot = (workspace.root / public(config.retrieval_snapshot, "retrieval_snapshot")).resolve()
        if inside := [path for path in changed if (repository.root / path).is_relative_to(snapshot)]:
            return inside
    entries = [
        file
        for function in filter(None, [config.python, config.post_processing])
        for file in function_files(workspace.root, function, f"systems.{candidate.system.name}")
    ]
    scripts = _scripts(workspace.root, words)
    if words and not scripts:
        # The imports of another language are not followed, so any source file may be among them.
        return [path for path in changed if path.suffix not in _PROSE_AND_DATA and not path.name.startswith(".")]
    if not (entries := [*entries, *scripts]):
        return []
    sources = {repository.root / path for path in repository.files() if path.suffix == ".py"}
    folders = {folder for file in sources for folder in file.parents if folder.is_relative_to(repository.root)}
    roots = sorted(folder for folder in folders if not (folder / "__init__.py").exists())
    reached = {file for entry in entries for file in with_imports(entry, [workspace.root, *roots])}
    if not (beyond := reached - files_of(workspace, candidate.system.name)):
        return []
    used = reached.union(inputs_of(workspace, sorted(reached)).files)
    packages = {file.parent for file in beyond if file.name == "__init__.py"}

    def is_used(file: Path) -> bool:
        is_package_data = file.suffix != ".py" and not packages.isdisjoint(file.parents)
        # A submodule is listed as its folder.
        return is_package_data or any(each.is_relative_to(file) for each in used)

    return [path for path in changed if is_used(repository.root / path)]


def _scripts(root: Path, words: Sequence[str]) -> list[Path]:
    modules = [words[place + 1] for place, word in enumerate(words[:-1]) if word == "-m"]
    files = [source_file(root, name) for module in modules for name in (module, f"{module}.__main__")]
    files += [(root / word).resolve() for word in words if word.endswith(".py")]
    return [file for file in files if file and file.is_file()]
