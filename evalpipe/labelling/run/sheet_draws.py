"""Finds the outputs for a sheet: a sample, the raters' disagreements, or a panel's review queue.

Only open items are read.
"""

import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalpipe.checks.run import check_results
from evalpipe.config.project import LOGGED
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.judging.case import Case
from evalpipe.judging.run import scores
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.judging.run.panel import Opinions, Panel
from evalpipe.labelling.page_state import JudgeVerdict, Verdicts
from evalpipe.labelling.sheet_choice import Offer, choose_review, choose_sample
from evalpipe.labels.agreement import disagreements
from evalpipe.labels.run import page_answers
from evalpipe.labels.run.labelled_outputs import Key
from evalpipe.labels.run.labels import by_source, human_labels
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial, trial_of
from evalpipe.systems.system import System
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.task_sets import TaskSet

Disputes = dict[tuple[str, str, str], list[str]]
"""The disputed dimensions of each output, by its item id, system name and system id."""


@dataclass(frozen=True, slots=True)
class Entry:
    """An output that could have been drawn."""

    item_id: str
    system: str
    system_id: str
    drawn: bool = True
    probability: float | None = None
    control: bool | None = None


def trials_with_outputs(task_set: TaskSet, names: Sequence[str]) -> list[Trial]:
    """Return the named systems, or else every system that has outputs and can be resolved here."""
    trials = {}
    for name in names or [*task_set.workspace.config.systems, LOGGED]:
        with suppress(*([] if names else [EvalpipeError])):
            trial = trial_of(task_set, name)
            if not any(output.answered for output in outputs.load(trial).values()):
                raise EvalpipeError(f"{name} has no outputs yet. Run `evalpipe check {name}` first.")
            trials[trial.system.system_id] = trial
    if not trials:
        raise EvalpipeError("No system has outputs to label yet. Run `evalpipe check SYSTEM` first.")
    return list(trials.values())


def sample(
    trials: Sequence[Trial], size: int, used: set[str], rng: np.random.Generator, *, for_notes: bool = False
) -> tuple[list[Entry], int]:
    """Draw a sample. Return an entry for every output, and how many of those drawn are likely failures."""
    offers = [(trial.system, offer) for trial in trials for offer in _offers(trial, for_notes)]
    if all(offer.item_id in used for _, offer in offers):
        raise EvalpipeError(
            "Every open item is on an earlier sheet for notes."
            if for_notes
            else "Every open item is on an earlier sheet for this wording. Label those, or logged requests."
        )
    drawn, chances = choose_sample([offer for _, offer in offers], size, rng, used)
    entries = [
        Entry(offer.item_id, system.name, system.system_id, flag, chance)
        for (system, offer), flag, chance in zip(offers, drawn, chances, strict=True)
    ]
    return entries, sum(flag and offer.suspect for (_, offer), flag in zip(offers, drawn, strict=True))


def disputes(workspace: Workspace) -> Disputes:
    """Find where raters differ and no gold label has been given."""
    disputed: Disputes = {}
    asked = [name for name, dimension in workspace.config.rubric.items() if not dimension.is_computed]
    given = human_labels(workspace).filter("is_open", pl.col("dimension").is_in(asked))
    for (name,), labels in given.group_by("dimension", maintain_order=True):
        for output in disagreements(labels).filter(~pl.col("adjudicated"))["item_id", "system", "system_id"].rows():
            disputed.setdefault(output, []).append(name)
    return disputed


def review(trials: Sequence[Trial], size: int | None, passed: Collection[Key], rng: np.random.Generator) -> list[Entry]:
    """Draw outputs that a panel's judges differ on and nobody has settled, among controls that they agree on.

    Those in `passed` are left out.
    """
    by_text: dict[str, tuple[Trial, list[Opinions]]] = {}
    for trial, opinions in zip(trials, _opinions(_panel(trials[0].workspace), trials), strict=True):
        for opinion in opinions:
            by_text.setdefault(_text_key(opinion.case), (trial, []))[1].append(opinion)
    entries = []
    for trial, opinions in by_text.values():
        is_waiting = any(opinion.disputed and not opinion.reviewed for opinion in opinions)
        if is_waiting or not any(opinion.disputed or opinion.reviewed for opinion in opinions):
            item_id, system = opinions[0].case.item.item_id, trial.system
            if (item_id, system.system_id) not in passed:
                entries.append(Entry(item_id, system.name, system.system_id, control=not is_waiting))
    return [entries[index] for index in choose_review([not entry.control for entry in entries], size, rng)]


def verdicts(workspace: Workspace, drawn: pl.DataFrame) -> Verdicts:
    """Return what the panel's judges said about the rows of a review sheet."""
    panel, task_set = _panel(workspace), task_sets.load(workspace)
    trials = [trial_of(task_set, *system) for system in drawn["system", "system_id"].unique().rows()]
    rows = {(item_id, system_id): row for row, item_id, system_id in drawn["id", "item_id", "system_id"].rows()}
    by_row: Verdicts = {}
    for trial, opinions in zip(trials, _opinions(panel, trials), strict=True):
        for opinion in opinions:
            if row := rows.get((opinion.case.item.item_id, trial.system.system_id)):
                by_row.setdefault(row, {})[opinion.case.dimension] = [
                    JudgeVerdict(judge.name, judgment.label, judgment.reason)
                    for judge, judgment in zip(panel.judges, opinion.judged, strict=True)
                ]
    return by_row


def same_outputs(workspace: Workspace, item_id: str, system_id: str) -> dict[str, str]:
    """Return by id the name of each system that gave the item this system's output. One verdict is on them all."""
    task_set = task_sets.load(workspace)
    task_set = task_set.narrowed_to([item for item in task_set.items if item.item_id == item_id])
    names, texts = dict(workspace.store.read("systems")["system_id", "name"].rows()), {}
    for other in names:
        if output := outputs.load(Trial(task_set, System("", "", other, {}), callable=False)).get(item_id):
            texts[other] = _text_key(Case(task_set.items[0], output, "", ""))
    return {other: names[other] for other, text in texts.items() if text == texts.get(system_id)}


def close_seen_outputs(workspace: Workspace, drawn: pl.DataFrame) -> None:
    """Close a sheet's rows to each rater who has seen the verdicts on the same output, from an earlier system."""
    history = page_answers.AnswerLog(workspace).events()
    final = page_answers.in_force(history).filter("final")
    seen = drawn.join(final, on="item_id", how="semi")["sheet", "id", "item_id", "system", "system_id"]
    if seen.is_empty():
        return
    said = by_source(workspace, save=False)
    for row in seen.to_dicts():
        alike = pl.col("system_id").is_in(list(same_outputs(workspace, row["item_id"], row["system_id"])))
        own = said.filter(item_id=row["item_id"], system_id=row["system_id"])
        unsaid = final.filter(alike, item_id=row["item_id"]).join(own, on=["person", "wording"], how="anti")
        for question in unsaid.unique(["person", "wording"])["rater", "dimension", "wording"].to_dicts():
            page_answers.record(workspace, "final", [row | question | {"answer": uuid.uuid4().hex}], history)


def _panel(workspace: Workspace) -> Panel:
    judge = resolve_judge(workspace, None)
    panel = Panel(workspace, judge) if judge else None
    if panel is None or len(panel.judges) < 2:
        raise EvalpipeError("A review queue holds what two judges differ on. Set gate.second_judge, and run a gate.")
    return panel


def _opinions(panel: Panel, trials: Sequence[Trial]) -> list[list[Opinions]]:
    return panel.opinions([scores.batch_of(trial, panel.first, outputs.load(trial)) for trial in trials])


def _text_key(case: Case) -> str:
    return digest(case.item.item_id, case.context, case.output.text, case.output.actions)


def _offers(trial: Trial, for_notes: bool) -> Iterator[Offer]:
    """Yield the outputs that can be labelled. A likely failure has failed a check, or had less than a top label."""
    stored = outputs.load(trial)
    suspects = set(check_results.load(trial, stored).filter(passed=False)["item_id"])
    suspects.update(trial.task_set.read("scores", trial.system.system_id, pl.col("score") < 1)["item_id"])
    applicable = scores.applicability(trial.task_set, stored)
    for item, *flags in zip(trial.task_set.items, *applicable.values(), strict=True):
        if item.item_id in stored and stored[item.item_id].answered and (for_notes or any(flags)):
            yield Offer(item.item_id, item.stratum, item.item_id in suspects)
