"""The items that a compared system has been shown, in its prompt, its code or its training files."""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from evalpipe.calls.imports import parsed
from evalpipe.gate.evidence import Contaminated
from evalpipe.systems.run.trials import Trial
from evalpipe.systems.system import files_of
from evalpipe.traffic.files import content_digest, find_files, shown, text_lines

_PROMPT_FILE = re.compile(r"prompt|few.?shot|\.(j2|jinja2?)$", re.IGNORECASE)


def basis(trials: Sequence[Trial]) -> object:
    """What can change the finding, beyond the systems' ids and the set."""
    return [[content_digest(trial.workspace, file) for file in _training_files(trial)] for trial in trials]


def find(candidate: Trial, others: Sequence[Trial]) -> list[Contaminated]:
    """Each item once, with the first place that holds it. The candidate's places come first."""
    sources = [(trial, *source) for trial in (candidate, *others) for source in _sources(trial)]
    if not sources:
        return []
    from evalpipe.tasksets.contamination import Detector

    detector = Detector(candidate.task_set.items)
    by_item: dict[str, Contaminated] = {}
    for trial, name, lines in sources:
        for item_id in sorted(detector.found_in(lines)):
            sealed = item_id in candidate.task_set.sealed_ids
            by_item.setdefault(item_id, Contaminated(item_id, name, sealed, of_candidate=trial is candidate))
    return list(by_item.values())


def _sources(trial: Trial) -> Iterator[tuple[str, Iterator[str]]]:
    if trial.system.prompt_text:
        yield f"the prompt of {trial.system.name}", iter([trial.system.prompt_text])
    yield from _in_code(trial)
    for file in _training_files(trial):
        yield shown(trial.workspace, file), text_lines(shown(trial.workspace, file), file)


def _in_code(trial: Trial) -> Iterator[tuple[str, Iterator[str]]]:
    """The code's other files are not searched: a help page that it retrieves may well hold a user's very question."""
    workspace, config = trial.workspace, None if trial.committed else trial.config
    if not config or config.kind not in ("python", "command"):
        return
    for file in sorted(filter(Path.is_file, files_of(workspace, trial.system.name))):
        name = shown(workspace, file)
        if file.suffix == ".py":
            yield name, _strings_in(file)
        elif _PROMPT_FILE.search(name if file.is_relative_to(workspace.root) else file.name):
            yield name, iter(file.read_text(encoding="utf-8", errors="replace").splitlines())


def _strings_in(source: Path) -> Iterator[str]:
    """A comment or a docstring may quote a request, and no model is shown it."""
    nodes = list(ast.walk(tree)) if (tree := parsed(source.read_bytes())) else []
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield node.value


def _training_files(trial: Trial) -> list[Path]:
    config = trial.workspace.config.systems.get(trial.system.name) if trial.callable else None
    return find_files(trial.workspace, config.training_files) if config else []
