"""People's labels on a trial's outputs, set against the judge's to correct its score."""

from collections.abc import Mapping

import polars as pl

from evalpipe.gate.correction import Correction, PeoplesScores, correct
from evalpipe.labels.raters import GOLD
from evalpipe.labels.run import labels
from evalpipe.stats.scores import Scores
from evalpipe.systems.run.trials import Trial


def corrections_of(trial: Trial, scores: Mapping[str, Scores]) -> dict[str, Correction]:
    """For each dimension on which people have labelled one of this system's outputs."""
    workspace, system_id, items = trial.workspace, trial.system.system_id, trial.task_set.items
    if not scores:
        return {}
    mine = labels.human_labels(workspace).filter(system_id=system_id)
    if mine.is_empty():
        return {}
    in_set = pl.col("item_id").is_in([item.item_id for item in items])
    rows, elsewhere = mine.filter(in_set), mine.filter(~in_set)
    drawn, chances = labels.drawn_items(workspace, system_id), labels.inclusion_probabilities(workspace, system_id)
    # A review queue is made of the outputs that judges found hard, so it stands for no others.
    queued = workspace.store.read("label_sheets", where=pl.col("purpose") == "review")["id"].drop_nulls().to_list()
    sampled = rows.filter(~pl.col("id").is_in(queued), pl.col("rater") != GOLD)["item_id"].to_list()
    reviewed = set(rows.filter(pl.col("id").is_in(queued))["item_id"]) - {*sampled, *drawn}
    rows = rows.filter(~pl.col("item_id").is_in(list(reviewed)))

    found = {}
    for name, dimension in workspace.config.anchored.items():
        score = pl.col("label").replace_strict({one: dimension.score(one) for one in dimension.anchors})
        adjudicated = pl.col("score").filter(pl.col("rater") == GOLD).mean()
        own = rows.filter(dimension=name).with_columns(score=score)
        people = dict(own.group_by("item_id").agg(pl.coalesce(adjudicated, pl.col("score").mean())).rows())
        given = PeoplesScores(people, drawn, chances, elsewhere.filter(dimension=name)["item_id"].n_unique())
        if name in scores and (people or given.elsewhere):
            found[name] = correct(items, trial.task_set.slices, scores[name], given, len(dimension.anchors))
    return found
