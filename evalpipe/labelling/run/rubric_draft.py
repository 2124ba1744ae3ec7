"""Has a model draft a rubric from people's notes. Nothing is written to the store, so no draft can pass for a label.

The model proposes failures from a sample of the notes, and then says which of them each note describes. The notes that
fit none get a proposal of their own, so a rare failure among many notes is still found.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from evalpipe.calls.missing import Missing
from evalpipe.calls.spending import CostEstimate, Paid, Spending
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.checks.dimensions import check_dimension
from evalpipe.config.project import Config, Project
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.labelling.drafting import prompts
from evalpipe.labelling.drafting.draft import RubricDraft, dimensions_of, example
from evalpipe.labelling.drafting.failure import Failure
from evalpipe.labelling.drafting.reading import read_assignments, read_failures
from evalpipe.labelling.run.draft_calls import Drafter, Question
from evalpipe.labels.note import Note, notes_needed
from evalpipe.labels.run import label_files, labelled_outputs, notes
from evalpipe.labels.run.labelled_outputs import Key, LabelledOutput
from evalpipe.privacy.run import erasures
from evalpipe.store.workspace import Workspace

_MOST_ROUNDS = 3
_FEWEST_FOR_A_ROUND = 3
_LIKELY_FAILURES = [Failure(f"failure_{number}", "", "What one can see in it. " * 3, "", "") for number in range(5)]
"""These stand in for the model's, in an estimate that is made before it has proposed any."""


def run(workspace: Workspace, judge_name: str | None = None, max_cost: float | None = None) -> Paid[RubricDraft]:
    (written, texts), call_usage = _notes(workspace), CallUsage.within(max_cost)
    drafter = Drafter(workspace, judge_name)
    failures, assigned = _sort_notes(drafter, texts, call_usage)
    failed_by = partial(_failed_by, workspace, _outputs(workspace, written))
    rubric, dimensions = dimensions_of(failures, assigned, written, failed_by, workspace.config.rubric)
    if not rubric:
        why = next(iter(call_usage.missing), "it found no failure that a note describes")
        other = "write the rubric by hand" if call_usage.missing else "write more notes with `evalpipe label --notes`"
        raise EvalpipeError(
            f"{drafter.model} gave no usable draft: {why}. Name another model with --judge, or {other}."
        )
    faults = [note for note in written if note.may_name_a_fault]
    draft = RubricDraft(
        drafted_by=drafter.model,
        rubric=rubric,
        dimensions=dimensions,
        outputs_read=len({note.output for note in written}),
        notes=len(faults),
        unassigned=[example(note) for note in faults if assigned.get(note.note) == []],
        unread=sum(note.note not in assigned for note in faults),
        notes_needed=notes_needed(written),
        has_rubric=bool(workspace.config.rubric),
    )
    return Paid(draft, Spending.of(call_usage))


def estimate(workspace: Workspace, judge_name: str | None = None) -> CostEstimate:
    """Estimate the first round, which reads every note."""
    _, texts = _notes(workspace)
    drafter, failures = Drafter(workspace, judge_name), _LIKELY_FAILURES
    if not (proposal := drafter.estimate([_proposal(texts, [])])).calls:
        failures = _propose(drafter, texts, [], CallUsage())
    questions = [_assignment(batch, failures) for batch in _batches(texts, prompts.NOTES_PER_CALL)]
    return CostEstimate.of({"judge": proposal + (drafter.estimate(questions) if failures else Estimate())})


def _notes(workspace: Workspace) -> tuple[list[Note], list[str]]:
    """Return the notes and marks, and the distinct texts that may name a fault."""
    erasures.require_finished(workspace)
    written = [note for note in notes.load(workspace) if note.note or note.mark]
    if not (texts := sorted({note.note for note in written if note.may_name_a_fault}, key=digest)):
        raise EvalpipeError(
            f"No note says what is wrong with an output yet. Write about {notes_needed(written)} with "
            "`evalpipe label --notes`."
        )
    return written, texts


def _sort_notes(drafter: Drafter, texts: list[str], usage: CallUsage) -> tuple[list[Failure], dict[str, list[str]]]:
    """Return the failures, and their names by each text that the model answered for."""
    failures: list[Failure] = []
    assigned: dict[str, list[str]] = {}
    for _ in range(_MOST_ROUNDS):
        if not (fresh := _propose(drafter, texts, failures, usage)):
            break
        failures += fresh
        assigned |= _assign(drafter, texts, failures, usage)
        texts = [text for text in texts if assigned.get(text) == []]
        if len(texts) < _FEWEST_FOR_A_ROUND:
            break
    return failures, assigned


def _propose(drafter: Drafter, texts: Sequence[str], known: Sequence[Failure], usage: CallUsage) -> list[Failure]:
    [reply] = drafter.ask([_proposal(texts, known)], usage)
    proposed = [] if isinstance(reply, Missing) else read_failures(reply) or []
    return [failure for failure in proposed if failure.name not in {other.name for other in known}]


def _assign(drafter: Drafter, texts: list[str], failures: list[Failure], usage: CallUsage) -> dict[str, list[str]]:
    """Ask about several notes at a time, and then alone about each that a reply left out."""
    assigned: dict[str, list[str]] = {}
    names = [failure.name for failure in failures]
    for size in (prompts.NOTES_PER_CALL, 1):
        batches = _batches([text for text in texts if text not in assigned], size)
        replies = drafter.ask([_assignment(batch, failures) for batch in batches], usage)
        for batch, reply in zip(batches, replies, strict=True):
            by_index = {} if isinstance(reply, Missing) else read_assignments(reply, len(batch), names) or {}
            assigned |= {batch[index]: its_names for index, its_names in by_index.items()}
    return assigned


def _proposal(texts: Sequence[str], known: Sequence[Failure]) -> Question:
    unusable = "its reply names no failure with a question, and with different words for failing and for passing"
    return Question(prompts.proposing(texts, known), read_failures, unusable)


def _assignment(texts: Sequence[str], failures: Sequence[Failure]) -> Question:
    read = partial(read_assignments, count=len(texts), names=[failure.name for failure in failures])
    return Question(prompts.assigning(texts, failures), read, "its reply does not say which failure a note describes")


def _batches(texts: list[str], size: int) -> list[list[str]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]


def _outputs(workspace: Workspace, written: Sequence[Note]) -> dict[Key, LabelledOutput]:
    core = label_files.open_items(workspace)
    rows = [(*note.output, note.system, True) for note in written if note.item_id in core]
    schema = {"item_id": pl.String, "system_id": pl.String, "system": pl.String, "is_open": pl.Boolean}
    return labelled_outputs.load(workspace, pl.DataFrame(rows, pl.Schema(schema), orient="row"), save=False)


def _failed_by(workspace: Workspace, outputs: dict[Key, LabelledOutput], dimension: dict[str, Any]) -> list[Key]:
    """Return the outputs that fail a proposed check. One that is not valid fails none."""
    with suppress(EvalpipeError, ValueError):
        rubric = Config.model_validate({"rubric": {"drafted": dimension}}).rubric
        project = Project(workspace.root, workspace.config.model_copy(update={"rubric": rubric}))
        noted = outputs.values()
        results = check_dimension(project, "drafted", [one.item for one in noted], [one.output for one in noted])
        return [
            key
            for row, (key, passed) in enumerate(zip(outputs, results.passed, strict=True))
            if passed is False and row not in results.item_lacks
        ]
    return []
