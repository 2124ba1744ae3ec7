"""The items that a compared system has been shown, in its prompt or in its training files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from evalpipe.gate.evidence import Contaminated
from evalpipe.systems.run.trials import Trial
from evalpipe.traffic.files import content_digest, find_files, shown, text_lines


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
    for file in _training_files(trial):
        yield shown(trial.workspace, file), text_lines(shown(trial.workspace, file), file)


def _training_files(trial: Trial) -> list[Path]:
    config = trial.workspace.config.systems.get(trial.system.name) if trial.callable else None
    return find_files(trial.workspace, config.training_files) if config else []
