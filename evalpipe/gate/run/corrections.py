"""Corrects a trial's score by setting people's labels on its outputs against the judge's."""

from collections.abc import Mapping

import polars as pl

from evalpipe.gate.correction import Correction, PeoplesScores, correct
from evalpipe.labels.raters import GOLD
from evalpipe.labels.run import labels
from evalpipe.stats.scores import Scores
from evalpipe.systems.run.trials import Trial


def corrections_of(trial: Trial, scores: Mapping[str, Scores]) -> dict[str, Correction]:
    """Correct each dimension on which people have labelled one of this system's outputs."""
    workspace, system_id, items = trial.workspace, trial.system.system_id, trial.task_set.items
    if not scores:
        return {}
    system_labels = labels.human_labels(workspace).filter(system_id=system_id)
    if system_labels.is_empty():
        return {}
    in_set = pl.col("item_id").is_in([item.item_id for item in items])
    rows, elsewhere = system_labels.filter(in_set), system_labels.filter(~in_set)
    drawn, chances = labels.drawn_items(workspace, system_id), labels.inclusion_probabilities(workspace, system_id)
    # A review queue is made of the outputs that judges found hard, so it stands for no others.
    queued = workspace.store.read("label_sheets", where=pl.col("purpose") == "review")["id"].drop_nulls().to_list()
    sampled = rows.filter(~pl.col("id").is_in(queued), pl.col("rater") != GOLD)["item_id"].to_list()
    reviewed = set(rows.filter(pl.col("id").is_in(queued))["item_id"]) - {*sampled, *drawn}
    rows = rows.filter(~pl.col("item_id").is_in(list(reviewed)))

    corrections = {}
    for name, dimension in workspace.config.anchored.items():
        score = pl.col("label").replace_strict({anchor: dimension.score(anchor) for anchor in dimension.anchors})
        adjudicated = pl.col("score").filter(pl.col("rater") == GOLD).mean()
        scored = rows.filter(dimension=name).with_columns(score=score)
        people = dict(scored.group_by("item_id").agg(pl.coalesce(adjudicated, pl.col("score").mean())).rows())
        given = PeoplesScores(people, drawn, chances, elsewhere.filter(dimension=name)["item_id"].n_unique())
        if name in scores and (people or given.elsewhere):
            corrections[name] = correct(items, trial.task_set.slices, scores[name], given, len(dimension.anchors))
    return corrections
